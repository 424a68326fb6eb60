//! The command-line flags, as given. `Settings::resolve` adds the environment and the defaults.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::values::{self, ActionPolicy, Backend, ContextPolicy, ToolDocs, ToolGroup, WorkspaceMode};
use super::{Address, ConfigError};

const SERVER: &str = "Server";
const FILES: &str = "Files and commands";
const MODELS: &str = "Sub-queries";

#[derive(Args, Debug, Default)]
pub struct Flags {
    /// Time limit of one cell, search or command [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub timeout: Option<Duration>,
    /// Memory of one sandbox process, mapped text not counted [default: half of the RAM]
    #[arg(long, value_name = "BYTES", value_parser = values::memory)]
    pub max_memory: Option<u64>,
    /// Largest text that is loaded [default: 16GB]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, alias = "max-context-bytes")]
    pub max_file_size: Option<u64>,
    /// Time limit for reading one document [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub extract_timeout: Option<Duration>,
    /// Disk space for what is derived from files; 0 keeps nothing [default: 10GB, at most a tenth of the free disk]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    pub cache_size: Option<u64>,
    /// Lift the Python checks on cells; the kernel's stay
    #[arg(long, short = 'U')]
    pub unrestricted: bool,
    /// Run cells even where the kernel cannot stop them from reading your files
    #[arg(long)]
    pub allow_unconfined_cells: bool,
    /// Read variables from this file; the real environment wins
    #[arg(long, value_name = "PATH")]
    pub env_file: Option<PathBuf>,

    /// Load a file at start, without --enable-actions; may be repeated
    #[arg(long, value_name = "[ID=]PATH", help_heading = SERVER)]
    pub load: Vec<String>,
    /// Serve streamable HTTP, behind the bearer token in ALEPH_HTTP_TOKEN or a new one
    #[arg(long, value_name = "[HOST:]PORT", value_parser = Address::parse, help_heading = SERVER)]
    pub http: Option<Address>,
    /// Another name by which HTTP clients reach this machine; may be repeated
    #[arg(long, value_name = "NAME", help_heading = SERVER)]
    pub http_allow_host: Vec<String>,
    /// Longest reply; longer output is kept as a context [default: 10000]
    #[arg(long, value_name = "CHARS", value_parser = values::reply_chars, help_heading = SERVER)]
    pub max_output: Option<usize>,
    /// Detail of the tool descriptions [default: concise]
    #[arg(long, ignore_case = true, help_heading = SERVER)]
    pub tool_docs: Option<ToolDocs>,
    /// With isolated, get_variable refuses ctx [default: trusted]
    #[arg(long, ignore_case = true, help_heading = SERVER)]
    pub context_policy: Option<ContextPolicy>,
    /// Keep no work and no caches between starts
    #[arg(long, help_heading = SERVER)]
    pub no_autosave: bool,
    /// More tool groups to list
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', ignore_case = true, help_heading = SERVER)]
    pub tools: Vec<ToolGroup>,

    /// Let the model read and write files and run commands
    #[arg(long, help_heading = FILES)]
    pub enable_actions: bool,
    /// Folder that paths are relative to [default: the nearest git repository]
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub workspace_root: Option<PathBuf>,
    /// Where paths may lead: inside the root, into any git repository, or anywhere [default: fixed]
    #[arg(long, ignore_case = true, help_heading = FILES)]
    pub workspace_mode: Option<WorkspaceMode>,
    /// Make every action need confirm=true
    #[arg(long, help_heading = FILES)]
    pub require_confirmation: bool,
    /// Whether actions may write and run programs [default: read-write]
    #[arg(long, ignore_case = true, help_heading = FILES)]
    pub action_policy: Option<ActionPolicy>,
    /// Largest file for read_file [default: --max-file-size if given, else 1000000]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = FILES)]
    pub max_read_bytes: Option<u64>,
    /// Largest content for write_file [default: 1000000]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = FILES)]
    pub max_write_bytes: Option<u64>,
    /// A path that commands may also read, and whose credential files the file tools may read
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub allow_read: Vec<PathBuf>,
    /// A path that commands may also write
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub allow_write: Vec<PathBuf>,
    /// Let commands and the file tools write git's config and hooks, which your own git then obeys
    #[arg(long, help_heading = FILES)]
    pub allow_git_config: bool,
    /// A variable that commands may see
    #[arg(long, value_name = "NAME", help_heading = FILES)]
    pub pass_env: Vec<String>,
    /// Keep commands off the network
    #[arg(long, help_heading = FILES)]
    pub deny_network: bool,

    /// Who answers sub-queries [default: auto]
    #[arg(long, value_name = "BACKEND", ignore_case = true, help_heading = MODELS)]
    pub sub_query_backend: Option<Backend>,
    /// Time limit of one model call [default: 120 for an API, 180 for a CLI]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = MODELS)]
    pub sub_query_timeout: Option<Duration>,
    /// Model calls over the server's life, retries included [default: 1000]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = MODELS)]
    pub max_sub_queries: Option<usize>,
    /// Let a CLI sub-agent search and compute over the live contexts [default: false]
    #[arg(long, value_name = "BOOL", value_parser = values::boolean, help_heading = MODELS)]
    pub sub_query_share_session: Option<bool>,
    /// The api backend's model
    #[arg(long, value_name = "MODEL", help_heading = MODELS)]
    pub sub_query_api_model: Option<String>,
    /// Instead of the model that claude is set to
    #[arg(long, value_name = "MODEL", help_heading = MODELS)]
    pub sub_query_claude_model: Option<String>,
    /// Instead of the effort that claude is set to
    #[arg(long, value_name = "LEVEL", help_heading = MODELS)]
    pub sub_query_claude_effort: Option<String>,
    /// Instead of the model that codex is set to
    #[arg(long, value_name = "MODEL", help_heading = MODELS)]
    pub sub_query_codex_model: Option<String>,
    /// Instead of the effort that codex is set to
    #[arg(long, value_name = "LEVEL", help_heading = MODELS)]
    pub sub_query_codex_reasoning_effort: Option<String>,
    /// A profile of codex's configuration
    #[arg(long, value_name = "NAME", help_heading = MODELS)]
    pub sub_query_codex_profile: Option<String>,
    /// Has no effect: Codex always runs as `codex exec`
    #[arg(long, value_name = "MODE", value_parser = ["exec", "mcp", "server"], help_heading = MODELS)]
    pub sub_query_codex_mode: Option<String>,
}

impl Flags {
    pub fn command() -> Command {
        Self::augment_args(Command::new("aleph").no_binary_name(true).args_override_self(true))
    }

    /// From the arguments in a client's entry.
    pub fn of_server(arguments: &[String]) -> Result<(Self, ArgMatches), ConfigError> {
        let arguments = match arguments {
            [command, rest @ ..] if command == "serve" => rest,
            all => all,
        };
        let matches = Self::command().try_get_matches_from(arguments)?;
        Ok((Self::from_arg_matches(&matches)?, matches))
    }
}
