//! Flags, environment and defaults, resolved once into `Settings`.
//!
//! A flag wins over a variable, and a variable over the default. A value that cannot be parsed is
//! an error that names its source.

mod env;
mod flags;
mod machine;
mod models;
mod root;
pub mod values;

use std::time::Duration;

pub use env::Env;
pub use flags::Flags;
pub use machine::{Folders, HostPython};
pub use models::{Endpoint, ModelSettings};
pub use root::{Root, RootSource, repository_of};
use values::{ActionPolicy, CheckpointMode, ContextPolicy, OutputFeedback, ToolDocs, WorkspaceMode};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

#[derive(Clone, Debug)]
pub struct Settings {
    pub timeout: Duration,
    pub max_output: usize,
    pub max_file_size: u64,
    pub max_memory: u64,
    pub unrestricted: bool,
    pub checkpoints: CheckpointMode,
    pub tool_docs: ToolDocs,
    pub context_policy: ContextPolicy,
    pub actions_enabled: bool,
    pub require_confirmation: bool,
    pub action_policy: ActionPolicy,
    pub root: Root,
    pub workspace_mode: WorkspaceMode,
    pub folders: Folders,
    pub models: ModelSettings,
    pub reserved: Reserved,
}

/// Settings that are checked and held, so that existing client configurations start a server.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    pub command_timeout: Option<Duration>,
    pub recipe_concurrency: Option<usize>,
    pub output_feedback: OutputFeedback,
}

impl Settings {
    /// The settings of the server and the commands.
    pub fn resolve(flags: &Flags) -> Result<Self, ConfigError> {
        let mut env = Env::of_process();
        if let Some(path) = &flags.env_file {
            env.add_file(&Folders::find(&env).expand(path))?;
        }
        let max_output = env.or(flags.max_output, "ALEPH_MAX_TOOL_RESPONSE_CHARS", values::reply_chars)?;
        let context_policy = env.or(flags.context_policy, "ALEPH_CONTEXT_POLICY", values::choice)?;
        let action_policy = env.or(flags.action_policy, "ALEPH_ACTION_POLICY", values::choice)?;
        let defaults = Self::defaults(flags, &env)?;
        Ok(Self {
            timeout: flags.timeout.unwrap_or(defaults.timeout),
            max_output: max_output.unwrap_or(defaults.max_output),
            max_file_size: flags.max_file_size.unwrap_or(defaults.max_file_size),
            max_memory: flags.max_memory.unwrap_or(defaults.max_memory),
            tool_docs: env.or(flags.tool_docs, "ALEPH_TOOL_DOCS", values::choice)?.unwrap_or_default(),
            context_policy: context_policy.unwrap_or_default(),
            action_policy: action_policy.unwrap_or_default(),
            reserved: Reserved::resolve(&env)?,
            models: ModelSettings::resolve(flags, env)?,
            ..defaults
        })
    }

    /// The settings of the Python library, which the server's variables do not change.
    pub fn for_library() -> Result<Self, ConfigError> {
        Self::defaults(&Flags::default(), &Env::of_process())
    }

    fn defaults(flags: &Flags, env: &Env) -> Result<Self, ConfigError> {
        let folders = Folders::find(env);
        Ok(Self {
            timeout: Duration::from_secs(30),
            max_output: 10_000,
            max_file_size: 16_000_000_000,
            max_memory: machine::memory() / 2,
            unrestricted: flags.unrestricted,
            checkpoints: env.or(None, "ALEPH_CHECKPOINT", values::choice)?.unwrap_or_default(),
            tool_docs: ToolDocs::default(),
            context_policy: ContextPolicy::default(),
            actions_enabled: flags.enable_actions,
            require_confirmation: flags.require_confirmation,
            action_policy: ActionPolicy::default(),
            root: Root::find(flags.workspace_root.as_deref(), env, &folders),
            workspace_mode: flags.workspace_mode.unwrap_or_default(),
            folders,
            models: ModelSettings::default(),
            reserved: Reserved::default(),
        })
    }
}

impl Reserved {
    fn resolve(env: &Env) -> Result<Self, ConfigError> {
        for name in ["ALEPH_MAX_DEPTH", "ALEPH_MAX_ITERATIONS"] {
            env.or(None, name, values::count)?;
        }
        env.or(None, "ALEPH_REMOTE_TOOL_TIMEOUT", values::seconds)?;
        Ok(Self {
            command_timeout: None,
            recipe_concurrency: env.or(None, "ALEPH_MAX_RECIPE_CONCURRENCY", values::count)?,
            output_feedback: env.or(None, "ALEPH_OUTPUT_FEEDBACK", values::choice)?.unwrap_or_default(),
        })
    }
}
