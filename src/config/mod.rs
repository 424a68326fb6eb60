//! Flags, environment and defaults, resolved once into [`Settings`].
//!
//! A flag wins over a variable, and a variable over the default. A value that cannot be parsed is
//! an error that names its source ([`ConfigError`]).
//!
//! [`Flags`] and [`Env`] hold what was given, and [`values`] parses it. The larger parts of the settings have types of
//! their own: [`ModelSettings`] for sub-queries, [`RunConfig`] for the loop, [`CommandSettings`] and [`HttpSettings`].

mod commands;
mod env;
mod env_file;
mod error;
mod flags;
mod http;
mod machine;
mod models;
mod provider;
mod root;
mod run;
pub mod values;
pub mod variables;

use std::sync::Arc;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

pub use commands::CommandSettings;
pub use env::{Env, is_secret_name};
pub use error::{ConfigError, ConfigFileError};
pub use flags::Flags;
pub use http::{Address, HttpSettings, ShareSettings};
pub use machine::{Folders, HostPython, IS_MACOS, home_of_account};
pub use models::{Dialect, Endpoint, ModelSettings, RetryPolicy, Secret};
pub use provider::{Provider, ProviderOptions, Route};
pub use root::{Root, RootSource, is_repository, repository_of};
pub use run::{Limits, RunConfig};
use values::{ActionPolicy, CheckpointMode, ContextPolicy, ToolDocs, ToolGroup, WorkspaceMode};

pub const DEFAULT_MAX_OUTPUT: usize = 10_000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_EXTRACT_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_REMOTE_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_MAX_FILE_BYTES: u64 = 16_000_000_000;
const DEFAULT_MAX_READ_BYTES: u64 = 1_000_000;
const DEFAULT_MAX_WRITE_BYTES: u64 = 1_000_000;
const DEFAULT_CACHE_BYTES: u64 = 10_000_000_000;
const DEFAULT_RECIPE_CONCURRENCY: usize = 10;

#[derive(Clone)]
pub struct Settings {
    pub timeout: Duration,
    pub extract_timeout: Duration,
    pub max_output: usize,
    pub max_file_size: u64,
    pub max_memory: u64,
    pub unrestricted: bool,
    pub allow_unconfined_cells: bool,
    pub checkpoints: CheckpointMode,
    pub tool_docs: ToolDocs,
    pub context_policy: ContextPolicy,
    pub actions_enabled: bool,
    pub require_confirmation: bool,
    pub action_policy: ActionPolicy,
    pub root: Root,
    pub workspace_mode: WorkspaceMode,
    pub folders: Folders,
    pub tool_groups: Vec<ToolGroup>,
    pub max_read_bytes: u64,
    pub max_write_bytes: u64,
    pub commands: CommandSettings,
    /// What the environment of a command or a CLI is picked from.
    pub env: Arc<Env>,
    pub models: ModelSettings,
    pub run: RunConfig,
    pub http: Option<HttpSettings>,
    pub autosave: bool,
    /// The most that the store keeps on disk.
    pub cache_size: u64,
    pub log_level: LevelFilter,
    pub remote_timeout: Duration,
    pub recipe_concurrency: usize,
}

impl Settings {
    /// The settings of the server and the commands.
    pub fn resolve(flags: &Flags) -> Result<Self, ConfigError> {
        Self::resolve_in(flags, Env::of_process())
    }

    pub fn resolve_in(flags: &Flags, mut env: Env) -> Result<Self, ConfigError> {
        if let Some(path) = &flags.env_file {
            env.add_file(&Folders::find(&env).expand(path))?;
        }
        let env = Arc::new(env);
        let max_output = env.flag_or(flags.max_output, "ALEPH_MAX_TOOL_RESPONSE_CHARS", values::reply_chars)?;
        let context_policy = env.flag_or(flags.context_policy, "ALEPH_CONTEXT_POLICY", values::choice)?;
        let action_policy = env.flag_or(flags.action_policy, "ALEPH_ACTION_POLICY", values::choice)?;
        let tool_docs = env.flag_or(flags.tool_docs, "ALEPH_TOOL_DOCS", values::choice)?;
        let remote_timeout = env.parsed("ALEPH_REMOTE_TOOL_TIMEOUT", values::seconds)?;
        let recipe_concurrency = env.parsed("ALEPH_MAX_RECIPE_CONCURRENCY", values::concurrency)?;
        let defaults = Self::defaults(flags, &env)?;
        Ok(Self {
            timeout: flags.timeout.unwrap_or(defaults.timeout),
            max_output: max_output.unwrap_or(defaults.max_output),
            max_file_size: flags.max_file_size.unwrap_or(defaults.max_file_size),
            max_memory: flags.max_memory.unwrap_or(defaults.max_memory),
            tool_docs: tool_docs.unwrap_or_default(),
            context_policy: context_policy.unwrap_or_default(),
            action_policy: action_policy.unwrap_or_default(),
            http: HttpSettings::resolve(flags, &env)?,
            remote_timeout: remote_timeout.unwrap_or(defaults.remote_timeout),
            recipe_concurrency: recipe_concurrency.unwrap_or(defaults.recipe_concurrency),
            models: ModelSettings::resolve(flags, env.clone())?,
            run: RunConfig::from_env(&env)?,
            env,
            ..defaults
        })
    }

    /// The settings of the Python library, which the server's variables do not change.
    pub fn for_library() -> Result<Self, ConfigError> {
        Self::defaults(&Flags::default(), &Env::of_process())
    }

    /// The same, with the models that the environment sets up.
    pub fn for_library_loop() -> Result<Self, ConfigError> {
        let env = Arc::new(Env::of_process());
        let run = RunConfig::from_env(&env)?;
        let models = ModelSettings::resolve(&Flags::default(), env)?;
        Ok(Self { run, models, ..Self::for_library()? })
    }

    /// Whether anything that comes from the data may outlast the process.
    pub fn may_keep_data(&self) -> bool {
        self.autosave && self.context_policy == ContextPolicy::Trusted
    }

    /// Whether `--tools` names the group.
    pub fn asks_for(&self, group: ToolGroup) -> bool {
        self.tool_groups.iter().any(|&asked| asked == group || asked == ToolGroup::All)
    }

    /// `config`, with these settings' limits on cells where it has none of its own.
    pub fn run_config(&self, config: RunConfig) -> RunConfig {
        RunConfig {
            sandbox_timeout_seconds: config.sandbox_timeout_seconds.or(Some(self.timeout.as_secs_f64())),
            max_output_chars: config.max_output_chars.or(self.max_output.try_into().ok()),
            unrestricted_sandbox: config.unrestricted_sandbox || self.unrestricted,
            ..config
        }
    }

    /// What the server and the library resolve alike, with the defaults of the rest.
    fn defaults(flags: &Flags, env: &Env) -> Result<Self, ConfigError> {
        let folders = Folders::find(env);
        Ok(Self {
            timeout: DEFAULT_TIMEOUT,
            extract_timeout: flags.extract_timeout.unwrap_or(DEFAULT_EXTRACT_TIMEOUT),
            max_output: DEFAULT_MAX_OUTPUT,
            max_file_size: DEFAULT_MAX_FILE_BYTES,
            max_memory: machine::memory() / 2,
            unrestricted: flags.unrestricted,
            allow_unconfined_cells: flags.allow_unconfined_cells
                || env.parsed("ALEPH_ALLOW_UNCONFINED_CELLS", values::boolean)?.unwrap_or_default(),
            checkpoints: env.parsed("ALEPH_CHECKPOINT", values::choice)?.unwrap_or_default(),
            tool_docs: ToolDocs::default(),
            context_policy: ContextPolicy::default(),
            actions_enabled: flags.enable_actions,
            require_confirmation: flags.require_confirmation,
            action_policy: ActionPolicy::default(),
            root: Root::find(flags.workspace_root.as_deref(), env, &folders),
            workspace_mode: flags.workspace_mode.unwrap_or_default(),
            tool_groups: flags.tools.clone(),
            max_read_bytes: flags.max_read_bytes.or(flags.max_file_size).unwrap_or(DEFAULT_MAX_READ_BYTES),
            max_write_bytes: flags.max_write_bytes.unwrap_or(DEFAULT_MAX_WRITE_BYTES),
            commands: CommandSettings::resolve(flags, &folders),
            env: Arc::default(),
            folders,
            models: ModelSettings::default(),
            run: RunConfig::default(),
            http: None,
            autosave: !flags.no_autosave,
            cache_size: env
                .flag_or(flags.cache_size, "ALEPH_CACHE_SIZE", values::bytes)?
                .unwrap_or(DEFAULT_CACHE_BYTES),
            log_level: env.parsed("ALEPH_LOG", values::log_level)?.unwrap_or(LevelFilter::OFF),
            remote_timeout: DEFAULT_REMOTE_TIMEOUT,
            recipe_concurrency: DEFAULT_RECIPE_CONCURRENCY,
        })
    }
}
