//! The table of tools, and which of them a client is shown.

use std::sync::{LazyLock, OnceLock};

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    About, Effect, Tool, cells, commands, contexts, evidence, files, loading, notes, peek, ranked, recipes, remote,
    saving, search, settings, status, sub_aleph, sub_query, views,
};
use crate::actions::Need;
use crate::config::Settings;
use crate::config::values::{ActionPolicy, ContextPolicy, ToolDocs, ToolGroup};
use crate::mcp::Audience;
use crate::mcp::params::{ArgumentError, Listing, Params};

static TOOLS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    use ToolGroup::{Commands, Contexts, Core, Files, Notes, Recipes, Remote};
    vec![
        Entry::of::<loading::LoadFile>(Core),
        Entry::of::<loading::LoadContext>(Core),
        Entry::of::<contexts::ListContexts>(Core).for_guests(),
        Entry::of::<contexts::UnloadContext>(Core),
        Entry::of::<search::SearchContext>(Core).for_guests(),
        Entry::of::<ranked::SemanticSearch>(Core).for_guests(),
        Entry::of::<peek::PeekContext>(Core).for_guests(),
        Entry::of::<cells::ExecPython>(Core).for_guests(),
        Entry::of::<cells::GetVariable>(Core).for_guests(),
        Entry::of::<sub_query::SubQuery>(Core),
        Entry::of::<sub_aleph::SubAleph>(Core),
        Entry::of::<evidence::GetEvidence>(Core),
        Entry::of::<evidence::Finalize>(Core),
        Entry::of::<status::GetStatus>(Core),
        Entry::of::<settings::Configure>(Core),
        Entry::of::<files::ReadFile>(Files),
        Entry::of::<files::RgSearch>(Files),
        Entry::of::<files::WriteFile>(Files),
        Entry::of::<saving::SaveSession>(Files),
        Entry::of::<saving::LoadSession>(Files),
        Entry::of::<commands::RunCommand>(Commands),
        Entry::of::<commands::RunTests>(Commands),
        Entry::of::<notes::Think>(Notes),
        Entry::of::<notes::Tasks>(Notes),
        Entry::of::<notes::EvaluateProgress>(Notes),
        Entry::of::<notes::SummarizeSoFar>(Notes),
        Entry::of::<views::ChunkContext>(Contexts),
        Entry::of::<views::DiffContexts>(Contexts),
        Entry::of::<loading::RefreshContext>(Contexts),
        Entry::of::<loading::LoadWorkspaceManifest>(Contexts),
        Entry::of::<recipes::ValidateRecipe>(Recipes),
        Entry::of::<recipes::EstimateRecipe>(Recipes),
        Entry::of::<recipes::RunRecipe>(Recipes),
        Entry::of::<recipes::CompileRecipe>(Recipes),
        Entry::of::<recipes::RunRecipeCode>(Recipes),
        Entry::of::<remote::AddRemoteServer>(Remote),
        Entry::of::<remote::ListRemoteServers>(Remote),
        Entry::of::<remote::ListRemoteTools>(Remote),
        Entry::of::<remote::CallRemoteTool>(Remote),
        Entry::of::<remote::CloseRemoteServer>(Remote),
    ]
});

pub(super) struct Entry {
    pub about: About,
    pub group: ToolGroup,
    pub deserialize: fn(Value) -> serde_json::Result<Box<dyn Tool>>,
    is_for_guests: bool,
    describe_params: fn() -> Params,
    /// Only the tools that are listed or called pay for it.
    params: OnceLock<Params>,
}

pub fn list(settings: &Settings, audience: Audience) -> Vec<rmcp::model::Tool> {
    let is_full = settings.tool_docs == ToolDocs::Full;
    let listing = Listing {
        with_minor: is_full || settings.tool_groups.contains(&ToolGroup::All),
        with_confirm: settings.require_confirmation || settings.context_policy == ContextPolicy::Isolated,
    };
    let listed = entries_for(audience).filter(|entry| entry.is_listed(settings));
    listed.map(|entry| entry.describe(is_full, listing)).collect()
}

/// A tool that is not listed is found too.
pub(super) fn find(name: &str, audience: Audience) -> Result<&'static Entry, ArgumentError> {
    entries_for(audience).find(|entry| entry.about.name == name).ok_or_else(|| {
        let known = entries_for(audience).map(|entry| entry.about.name).collect();
        ArgumentError::UnknownTool { name: name.to_owned(), known }
    })
}

fn entries_for(audience: Audience) -> impl Iterator<Item = &'static Entry> {
    TOOLS.iter().filter(move |entry| audience == Audience::Client || entry.is_for_guests)
}

impl Entry {
    fn of<T: Tool + DeserializeOwned + JsonSchema + 'static>(group: ToolGroup) -> Self {
        Self {
            about: T::about(),
            group,
            deserialize: |arguments| Ok(Box::new(serde_json::from_value::<T>(arguments)?)),
            is_for_guests: false,
            describe_params: Params::of::<T>,
            params: OnceLock::new(),
        }
    }

    fn for_guests(self) -> Self {
        Self { is_for_guests: true, ..self }
    }

    pub fn params(&self) -> &Params {
        self.params.get_or_init(self.describe_params)
    }

    fn is_listed(&self, settings: &Settings) -> bool {
        // That includes `load_file` with actions off, so that the model can say how to turn them on.
        if self.group == ToolGroup::Core {
            return true;
        }
        let does_more_than_read =
            matches!(self.about.effect, Effect::Acts(Need::Writing | Need::Running)) || self.group == ToolGroup::Remote;
        if does_more_than_read && settings.action_policy == ActionPolicy::ReadOnly {
            return false;
        }
        let is_usual = settings.actions_enabled && matches!(self.group, ToolGroup::Files | ToolGroup::Commands);
        is_usual || settings.asks_for(self.group)
    }

    fn describe(&self, is_full: bool, listing: Listing) -> rmcp::model::Tool {
        let About { name, summary, detail, effect } = self.about;
        let description = if is_full { format!("{summary}\n\n{detail}") } else { summary.to_owned() };
        rmcp::model::Tool::new(name, description, self.params().schema(listing)).with_annotations(annotations(effect))
    }
}

fn annotations(effect: Effect) -> ToolAnnotations {
    let annotations = match effect {
        Effect::Reads | Effect::Acts(Need::Reading) => ToolAnnotations::new().read_only(true),
        Effect::Discards | Effect::Acts(_) => ToolAnnotations::new().destructive(true),
        Effect::Changes | Effect::CallsOut => ToolAnnotations::new().destructive(false),
    };
    annotations.open_world(matches!(effect, Effect::CallsOut | Effect::Acts(Need::Running)))
}
