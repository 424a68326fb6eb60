//! The flags of `aleph run` and `aleph shell`, and the settings and the data that they name.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::values::{self, Format};
use crate::config::{ConfigError, Flags, RunConfig, Settings};
use crate::session::{DEFAULT_ID, Error, Input, LoadOptions, Session};
use crate::task::Task;

const DATA: &str = "Data";
const MODEL: &str = "Model";
const BUDGET: &str = "Budget, with --max-sub-queries [default: 100]";
const OUTPUT: &str = "Output";

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or glob to ask about; may be repeated
    #[arg(long, short = 'f', value_name = "PATH", group = "data", help_heading = DATA)]
    pub(super) context_file: Vec<PathBuf>,
    /// The data itself
    #[arg(long, value_name = "TEXT", group = "data", allow_hyphen_values = true, help_heading = DATA)]
    context: Option<String>,
    /// Read the data from standard input
    #[arg(long, group = "data", help_heading = DATA)]
    pub(super) context_stdin: bool,
    /// With json or jsonl, ctx is the parsed value
    #[arg(long, value_name = "FORMAT", ignore_case = true, default_value_t, help_heading = DATA)]
    context_format: Format,
    /// The files' encoding, if it is not UTF-8 and they have no byte order mark
    #[arg(long, help_heading = DATA)]
    encoding: Option<String>,
    /// The variable that holds the data [default: ctx]
    #[arg(long, value_name = "NAME", help_heading = DATA)]
    context_var: Option<String>,

    /// anthropic, openai, cli or llamacpp [default: the sub-query backend]
    #[arg(long, help_heading = MODEL)]
    provider: Option<String>,
    /// The model that writes the cells
    #[arg(long, help_heading = MODEL)]
    model: Option<String>,
    /// The model for sub-queries [default: --model]
    #[arg(long, value_name = "MODEL", help_heading = MODEL)]
    sub_model: Option<String>,
    /// Other users can see a command line, so prefer ALEPH_API_KEY
    #[arg(long, value_name = "KEY", help_heading = MODEL)]
    api_key: Option<String>,
    /// Where the provider is [default: its maker's]
    #[arg(long, value_name = "URL", help_heading = MODEL)]
    base_url: Option<String>,
    /// Sent only if given
    #[arg(long, help_heading = MODEL)]
    temperature: Option<f64>,
    /// Instead of the built-in one
    #[arg(long, value_name = "TEXT", help_heading = MODEL)]
    system_prompt: Option<String>,
    /// A JSON or YAML file with the fields of AlephConfig, instead of the variables
    #[arg(long, value_name = "PATH", help_heading = MODEL)]
    config: Option<PathBuf>,
    /// Ask a repeated sub-query again
    #[arg(long, help_heading = MODEL)]
    no_cache: bool,

    /// Turns, over all depths [default: 100]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_iterations: Option<usize>,
    /// Levels of sub-queries and nested runs [default: 2]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_depth: Option<usize>,
    /// Tokens in and out [default: no limit]
    #[arg(long, value_name = "COUNT", value_parser = values::count, help_heading = BUDGET)]
    max_tokens: Option<usize>,
    /// For one question [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds, help_heading = BUDGET)]
    max_wall_time: Option<Duration>,

    /// Print the response as one line of JSON
    #[arg(long, help_heading = OUTPUT)]
    pub(super) json: bool,
    /// Add every step to the JSON
    #[arg(long, help_heading = OUTPUT)]
    pub(super) include_trajectory: bool,
    /// Leave the trajectory empty
    #[arg(long, help_heading = OUTPUT)]
    no_trajectory: bool,
    /// Record the run as FILE.jsonl, or draw it as FILE.html; may be repeated
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    pub(super) trace: Vec<PathBuf>,
}

impl Options {
    pub(super) fn name_data(&self) -> bool {
        self.context_stdin || self.context.is_some() || !self.context_file.is_empty()
    }

    /// These flags, over the file or the variables.
    pub(super) fn config(&self, settings: &Settings, flags: &Flags) -> Result<RunConfig, ConfigError> {
        let mut config = match &self.config {
            Some(path) => RunConfig::from_file(path)?,
            None => settings.run.clone(),
        };
        if let Some(provider) = &self.provider {
            config.choose(provider);
        }
        let config = RunConfig {
            root_model: self.model.clone().or(config.root_model),
            sub_model: self.sub_model.clone().or(config.sub_model),
            api_key: self.api_key.clone().or(config.api_key),
            base_url: self.base_url.clone().or(config.base_url),
            temperature: self.temperature.or(config.temperature),
            system_prompt: self.system_prompt.clone().or(config.system_prompt),
            context_var_name: self.context_var.clone().unwrap_or(config.context_var_name),
            max_iterations: self.max_iterations.or(config.max_iterations),
            max_depth: self.max_depth.or(config.max_depth),
            max_tokens: self.max_tokens.or(config.max_tokens),
            max_sub_queries: flags.max_sub_queries.or(config.max_sub_queries),
            max_wall_time_seconds: self.max_wall_time.map(|time| time.as_secs_f64()).or(config.max_wall_time_seconds),
            sandbox_timeout_seconds: config.sandbox_timeout_seconds.filter(|_| flags.timeout.is_none()),
            max_output_chars: config.max_output_chars.filter(|_| flags.max_output.is_none()),
            enable_caching: config.enable_caching && !self.no_cache,
            log_trajectory: config.log_trajectory && !self.no_trajectory,
            ..config
        };
        Ok(settings.run_config(config))
    }

    /// Makes the data the default context, and gives the load's notices.
    pub(super) fn load(&self, session: &Session, task: &Task) -> Result<Vec<String>, Error> {
        let options =
            LoadOptions { format: self.context_format, encoding: self.encoding.as_deref(), ..LoadOptions::default() };
        let input = match (&self.context_file[..], &self.context) {
            _ if self.context_stdin => Input::Stdin,
            ([], None) if session.contexts.has(DEFAULT_ID) => return Ok(Vec::new()),
            ([], text) => Input::Text(text.as_deref().unwrap_or_default()),
            (paths, _) => Input::of_arguments(paths),
        };
        let loaded = session.load(DEFAULT_ID, input, &options, task)?;
        session.contexts.get(DEFAULT_ID)?.update(|snapshot| snapshot.parse(self.context_format != Format::Auto))?;
        Ok(loaded.notices)
    }
}
