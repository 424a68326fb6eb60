//! The settings of the loop: the fields of `aleph.AlephConfig`, from variables or from a file.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::error::ConfigFileError;
use super::values::{self, OutputFeedback};
use super::{ConfigError, Env};

/// The fields of `aleph.types.Budget`. `None` is no limit.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Limits {
    pub max_tokens: Option<usize>,
    pub max_iterations: Option<usize>,
    pub max_depth: Option<usize>,
    pub max_wall_time_seconds: Option<f64>,
    pub max_sub_queries: Option<usize>,
}

impl Limits {
    pub fn lowered_by(self, other: Self) -> Self {
        let least = |ours: Option<usize>, theirs| [ours, theirs].into_iter().flatten().min();
        Self {
            max_tokens: least(self.max_tokens, other.max_tokens),
            max_depth: least(self.max_depth, other.max_depth),
            ..self
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub provider: Option<String>,
    pub root_model: Option<String>,
    pub sub_model: Option<String>,
    pub api_key: Option<String>,
    pub base_url: Option<String>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<usize>,
    pub max_iterations: Option<usize>,
    pub max_depth: Option<usize>,
    pub max_wall_time_seconds: Option<f64>,
    pub max_sub_queries: Option<usize>,
    pub enable_code_execution: bool,
    pub allowed_imports: Option<Vec<String>>,
    /// With 0 or less, this limit and the next are off. With `None`, they are the caller's own.
    pub sandbox_timeout_seconds: Option<f64>,
    pub max_output_chars: Option<i64>,
    pub unrestricted_sandbox: bool,
    pub context_var_name: String,
    pub enable_caching: bool,
    pub log_trajectory: bool,
    pub system_prompt: Option<String>,
    pub output_feedback: OutputFeedback,
    pub cache_backend: String,
    pub log_level: String,
}

impl Default for RunConfig {
    fn default() -> Self {
        Self {
            provider: None,
            root_model: None,
            sub_model: None,
            api_key: None,
            base_url: None,
            temperature: None,
            max_tokens: None,
            max_iterations: Some(100),
            max_depth: Some(2),
            max_wall_time_seconds: Some(300.0),
            max_sub_queries: Some(100),
            enable_code_execution: true,
            allowed_imports: None,
            sandbox_timeout_seconds: None,
            max_output_chars: None,
            unrestricted_sandbox: false,
            context_var_name: "ctx".into(),
            enable_caching: true,
            log_trajectory: true,
            system_prompt: None,
            output_feedback: OutputFeedback::default(),
            cache_backend: "memory".into(),
            log_level: "INFO".into(),
        }
    }
}

impl RunConfig {
    pub fn from_env(env: &Env) -> Result<Self, ConfigError> {
        let text = |name: &str| {
            let value = ["ALEPH_", "RLM_"].iter().find_map(|prefix| env.text(&format!("{prefix}{name}")));
            value.map(|value| value.trim().to_owned())
        };
        let count = |name| env.parsed(name, values::count);
        let switch = |name| env.parsed(name, values::boolean);
        let wall_time = env.parsed("ALEPH_MAX_WALL_TIME", values::seconds)?;
        let defaults = Self::default();
        Ok(Self {
            provider: text("PROVIDER"),
            root_model: text("MODEL"),
            sub_model: text("SUB_MODEL"),
            api_key: text("API_KEY"),
            base_url: env.text("ALEPH_BASE_URL").map(str::to_owned),
            max_tokens: count("ALEPH_MAX_TOKENS")?.or(defaults.max_tokens),
            max_iterations: count("ALEPH_MAX_ITERATIONS")?.or(defaults.max_iterations),
            max_depth: count("ALEPH_MAX_DEPTH")?.or(defaults.max_depth),
            max_sub_queries: count("ALEPH_MAX_SUB_QUERIES")?.or(defaults.max_sub_queries),
            max_wall_time_seconds: wall_time.map(|time| time.as_secs_f64()).or(defaults.max_wall_time_seconds),
            enable_caching: switch("ALEPH_ENABLE_CACHING")?.unwrap_or(defaults.enable_caching),
            log_trajectory: switch("ALEPH_LOG_TRAJECTORY")?.unwrap_or(defaults.log_trajectory),
            unrestricted_sandbox: switch("ALEPH_UNRESTRICTED_SANDBOX")?.unwrap_or(defaults.unrestricted_sandbox),
            output_feedback: env.parsed("ALEPH_OUTPUT_FEEDBACK", values::choice)?.unwrap_or_default(),
            ..defaults
        })
    }

    /// YAML by its suffix, and else JSON.
    pub fn from_file(path: &Path) -> Result<Self, ConfigError> {
        Self::read(path).map_err(|cause| ConfigError::ConfigFile { path: path.to_owned(), cause })
    }

    fn read(path: &Path) -> Result<Self, ConfigFileError> {
        let bytes = std::fs::read(path)?;
        let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(&bytes);
        if has_bad_bytes {
            return Err(ConfigFileError::NotUtf8);
        }
        let suffix = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_yaml = suffix == "yaml" || suffix == "yml";
        Self::check_keys(parse(&text, is_yaml)?)?;
        parse(&text, is_yaml)
    }

    fn check_keys(given: BTreeMap<String, IgnoredAny>) -> Result<(), ConfigFileError> {
        let known: BTreeMap<String, IgnoredAny> = serde_json::from_value(serde_json::to_value(Self::default())?)?;
        match given.into_keys().find(|key| !known.contains_key(key)) {
            Some(key) => Err(ConfigFileError::UnknownKey { key, known: known.into_keys().collect() }),
            None => Ok(()),
        }
    }

    /// Chooses a provider. A key, a URL or a model that was meant for another is not sent to it.
    pub fn choose(&mut self, provider: &str) {
        if self.provider.as_ref().is_some_and(|meant| !meant.trim().eq_ignore_ascii_case(provider.trim())) {
            self.api_key = None;
            self.base_url = None;
            self.root_model = None;
            self.sub_model = None;
        }
        self.provider = Some(provider.to_owned());
    }

    /// Takes from `defaults` what this one leaves open about the provider.
    pub fn or_models_of(self, mut defaults: Self) -> Self {
        if let Some(provider) = &self.provider {
            defaults.choose(provider);
        }
        Self {
            provider: defaults.provider,
            root_model: self.root_model.or(defaults.root_model),
            sub_model: self.sub_model.or(defaults.sub_model),
            api_key: self.api_key.or(defaults.api_key),
            base_url: self.base_url.or(defaults.base_url),
            ..self
        }
    }

    pub fn limits(&self) -> Limits {
        let Self { max_tokens, max_iterations, max_depth, max_wall_time_seconds, max_sub_queries, .. } = *self;
        Limits { max_tokens, max_iterations, max_depth, max_wall_time_seconds, max_sub_queries }
    }
}

fn parse<T: DeserializeOwned + Default>(text: &str, is_yaml: bool) -> Result<T, ConfigFileError> {
    if !is_yaml {
        return Ok(serde_json::from_str(text)?);
    }
    // An empty YAML file is null.
    let parsed: Option<T> = serde_saphyr::from_str(text).map_err(|error| ConfigFileError::Yaml(error.into()))?;
    Ok(parsed.unwrap_or_default())
}
