//! What a call reads and writes.

use super::cell_reach::CellCode;
use super::command_reach::{self, FileUse};

/// Something that one call may change and another may see.
#[derive(Clone, PartialEq)]
pub enum Resource {
    Context(Which, Part),
    /// Which contexts there are, and their order.
    ContextList,
    /// All files as one: through links, two paths can be the same file.
    Files,
    /// The files in which `finalize` looks for a quote.
    ShownFiles,
    Settings,
    /// The backend that a cell has chosen.
    Backend,
    Budget,
    RemoteServer(Which),
}

#[derive(Clone, PartialEq)]
pub enum Which {
    One(String),
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Text,
    Variables,
    Evidence,
    Notes,
    CallCount,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Read,
    Write,
    /// A write that may run beside other additions.
    Add,
    /// A write that is made through `Turn::in_order`, so the call need not wait to begin.
    AddLater,
}

#[derive(Clone)]
pub(super) struct Claim {
    pub resource: Resource,
    pub mode: Mode,
    /// A cell gives it up as soon as it has opened its context.
    pub is_for_opening: bool,
}

/// The declaration of one call. Every call reads the settings.
pub struct Access {
    pub(super) claims: Vec<Claim>,
    /// The contexts whose text it reads, as a call does that must find them and say whether they are stale.
    pub(super) opened: Vec<Which>,
    pub(super) loaded: Option<String>,
    pub(super) unloaded: Option<String>,
    pub(super) cell: Option<Cell>,
    pub(super) asks_models: bool,
    /// It runs code or waits for a model, so nothing says how long it takes.
    pub(super) is_slow: bool,
    pub(super) passes_slow_calls: bool,
}

pub(super) struct Cell {
    pub context_id: String,
    pub code: CellCode,
}

impl Part {
    pub const ALL: [Self; 5] = [Self::Text, Self::Variables, Self::Evidence, Self::Notes, Self::CallCount];

    pub fn of(self, context: impl Into<Which>) -> Resource {
        Resource::Context(context.into(), self)
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Which {
    fn from(id: &T) -> Self {
        Self::One(id.as_ref().to_owned())
    }
}

impl Which {
    fn overlaps(&self, other: &Self) -> bool {
        *self == Self::All || *other == Self::All || self == other
    }
}

impl Resource {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Context(own, own_part), Self::Context(other, other_part)) => {
                own_part == other_part && own.overlaps(other)
            }
            (Self::RemoteServer(own), Self::RemoteServer(other)) => own.overlaps(other),
            _ => self == other,
        }
    }
}

impl Claim {
    fn must_follow(&self, earlier: &Self) -> bool {
        let can_run_beside = matches!(
            (self.mode, earlier.mode),
            (Mode::AddLater, _) | (Mode::Read, Mode::Read) | (Mode::Add, Mode::Add)
        );
        !can_run_beside && self.resource.overlaps(&earlier.resource)
    }
}

impl Default for Access {
    fn default() -> Self {
        Self {
            claims: vec![Claim { resource: Resource::Settings, mode: Mode::Read, is_for_opening: false }],
            opened: Vec::new(),
            loaded: None,
            unloaded: None,
            cell: None,
            asks_models: false,
            is_slow: false,
            passes_slow_calls: false,
        }
    }
}

impl Access {
    pub fn reads(&mut self, resource: Resource) -> &mut Self {
        self.claim(resource, Mode::Read)
    }

    pub fn writes(&mut self, resource: Resource) -> &mut Self {
        self.claim(resource, Mode::Write)
    }

    /// Changes it in a way that does not depend on other such changes.
    pub fn adds_to(&mut self, resource: Resource) -> &mut Self {
        self.claim(resource, Mode::Add)
    }

    /// Changes it only through `Turn::in_order`.
    pub fn adds_later_to(&mut self, resource: Resource) -> &mut Self {
        self.claim(resource, Mode::AddLater)
    }

    /// Finds the context, reads its text, and compares it with its files.
    pub fn opens(&mut self, context: impl Into<Which>) -> &mut Self {
        let context = context.into();
        self.opened.push(context.clone());
        self.reads(Part::Text.of(context))
    }

    /// Opens the context for a step of the work, which is counted.
    pub fn visits(&mut self, id: &str) -> &mut Self {
        self.claims.push(Claim { resource: Part::CallCount.of(id), mode: Mode::Add, is_for_opening: true });
        self.opens(id)
    }

    /// Searches may run side by side, so each adds its evidence when its turn comes.
    pub fn searches(&mut self, id: &str, records_evidence: bool) -> &mut Self {
        self.visits(id);
        if records_evidence {
            self.adds_later_to(Part::Evidence.of(id));
        }
        self
    }

    /// Makes the context, or replaces it with all of its work.
    pub fn loads(&mut self, id: &str) -> &mut Self {
        self.loaded = Some(id.to_owned());
        self.writes_every_part(id).adds_to(Resource::ContextList)
    }

    /// For a call that learns only from its input which contexts it makes or replaces.
    pub fn loads_any(&mut self) -> &mut Self {
        self.writes_every_part(Which::All).writes(Resource::ContextList)
    }

    pub fn unloads(&mut self, id: &str) -> &mut Self {
        self.unloaded = Some(id.to_owned());
        self.writes_every_part(id).adds_to(Resource::ContextList).opens(id)
    }

    /// The scheduler adds what the code can reach, itself or through what earlier cells defined.
    pub fn runs_cell(&mut self, id: &str, code: CellCode) -> &mut Self {
        self.cell = Some(Cell { context_id: id.to_owned(), code });
        self.visits(id).writes(Part::Variables.of(id)).may_be_slow()
    }

    pub fn runs_command(&mut self, line: &str, uses_shell: bool) -> &mut Self {
        match command_reach::file_use(line, uses_shell) {
            FileUse::Nothing => self.may_be_slow(),
            FileUse::Reads => self.may_be_slow().reads(Resource::Files),
            FileUse::Writes => self.may_be_slow().writes(Resource::Files),
        }
    }

    pub fn asks_models(&mut self) -> &mut Self {
        self.asks_models = true;
        self.reads(Resource::Backend).adds_to(Resource::Budget).may_be_slow()
    }

    pub fn may_be_slow(&mut self) -> &mut Self {
        self.is_slow = true;
        self
    }

    /// It waits neither for slow calls nor for those that they hold up. `Turn::passed_calls` counts them.
    pub fn passes_slow_calls(&mut self) -> &mut Self {
        self.passes_slow_calls = true;
        self
    }

    fn writes_every_part(&mut self, context: impl Into<Which>) -> &mut Self {
        let context = context.into();
        for part in Part::ALL {
            self.writes(part.of(context.clone()));
        }
        self
    }

    fn claim(&mut self, resource: Resource, mode: Mode) -> &mut Self {
        self.claims.push(Claim { resource, mode, is_for_opening: false });
        self
    }

    pub(super) fn must_follow(&self, earlier: &Self) -> bool {
        self.claims.iter().any(|own| earlier.claims.iter().any(|other| own.must_follow(other)))
    }

    pub(super) fn touches(&self, resource: &Resource) -> bool {
        self.claims.iter().any(|claim| claim.resource.overlaps(resource))
    }

    pub(super) fn has_claim(&self, resource: &Resource, mode: Mode) -> bool {
        self.claims.iter().any(|claim| claim.mode == mode && claim.resource.overlaps(resource))
    }

    pub(super) fn is_cell_on(&self, id: &str) -> bool {
        self.cell.as_ref().is_some_and(|cell| cell.context_id == id)
    }

    /// Whether it may write the text of a context other than this one.
    pub(super) fn may_store_beside(&self, id: &str) -> bool {
        self.claims.iter().any(|claim| match (&claim.resource, claim.mode) {
            (Resource::Context(context, Part::Text), Mode::Write) => *context != Which::from(id),
            _ => false,
        })
    }

    /// The context that it loads or unloads.
    pub(super) fn replaced(&self) -> Option<&str> {
        self.loaded.as_deref().or(self.unloaded.as_deref())
    }

    /// The contexts that it names and may make.
    pub(super) fn written_ids(&self) -> impl Iterator<Item = &str> {
        self.claims.iter().filter_map(|claim| match (&claim.resource, claim.mode) {
            (Resource::Context(Which::One(id), Part::Text), Mode::Write) => Some(id.as_str()),
            _ => None,
        })
    }
}
