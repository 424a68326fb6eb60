//! Who writes the turns of the loop, and with which key.
//!
//! A [`Route`] is a [`Provider`] with its models, resolved from a [`RunConfig`] and the [`ProviderOptions`].

use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;

use super::models::{self, Dialect, Endpoint, OPENAI_URL, RetryPolicy, Secret};
use super::values::{self, Backend, ProviderName};
use super::{ConfigError, Env, ModelSettings, RunConfig};

const ANTHROPIC_URL: &str = "https://api.anthropic.com";
const ANTHROPIC_MODEL: &str = "claude-sonnet-5-6";
const ANTHROPIC_VERSION: &str = "2023-06-01";
const LLAMACPP_URL: &str = "http://127.0.0.1:8080";
const LLAMACPP_WINDOW_TOKENS: usize = 8192;

pub enum Provider {
    Http(Box<Endpoint>),
    Backend(Backend),
}

/// What only the classes of `aleph.providers` can set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderOptions {
    pub organization: Option<String>,
    pub anthropic_version: Option<String>,
    pub max_retries: Option<u32>,
    pub backoff_base_seconds: Option<f64>,
    pub backend: Option<String>,
    pub timeout_seconds: Option<f64>,
    /// The model's window, in tokens.
    pub context_limit: Option<usize>,
}

pub struct Route {
    pub provider: Provider,
    /// `None` for the provider's own.
    pub root_model: Option<String>,
    pub sub_model: Option<String>,
    pub timeout: Option<Duration>,
    pub context_limit: Option<usize>,
}

impl Route {
    /// The models and limits alone, for a provider that the caller brings.
    pub fn direct(config: &RunConfig, options: &ProviderOptions) -> Self {
        Self {
            provider: Provider::Backend(Backend::Auto),
            root_model: config.root_model.clone(),
            sub_model: config.sub_model.clone().or(config.root_model.clone()),
            timeout: options.timeout_seconds.and_then(|seconds| values::duration(seconds).ok()),
            context_limit: options.context_limit,
        }
    }

    /// `fallback` is the sub-query backend, if there is one.
    pub fn resolve(
        config: &RunConfig,
        options: &ProviderOptions,
        settings: &ModelSettings,
        fallback: Option<Backend>,
    ) -> Result<Self, ConfigError> {
        let env = &*settings.env;
        let mut route = Self::direct(config, options);
        match provider_name(config, env, fallback.is_some())? {
            None => route.provider = Provider::Backend(fallback.unwrap_or_default()),
            Some(ProviderName::Cli) => {
                let named = config.root_model.as_deref().and_then(|model| values::choice(model).ok());
                route.provider = Provider::Backend(choose_cli(named, options, env)?);
                // The name of a CLI is not the name of a model.
                for model in [&mut route.root_model, &mut route.sub_model] {
                    model.take_if(|model| values::choice::<Backend>(model).is_ok());
                }
                route.timeout = env.flag_or(route.timeout, "ALEPH_CLI_TIMEOUT", values::seconds)?;
            }
            Some(name) => {
                route.provider = Provider::Http(Box::new(endpoint(name, config, options, env)?));
                if name == ProviderName::Llamacpp {
                    let window = env.flag_or(route.context_limit, "ALEPH_LLAMACPP_CTX", values::count)?;
                    route.context_limit = Some(window.unwrap_or(LLAMACPP_WINDOW_TOKENS));
                }
            }
        }
        Ok(route)
    }
}

/// `None` is the sub-query backend. Anthropic is the default only where nothing points elsewhere.
fn provider_name(config: &RunConfig, env: &Env, has_fallback: bool) -> Result<Option<ProviderName>, ConfigError> {
    if let Some(name) = &config.provider {
        let provider =
            values::choice(name).map_err(|cause| ConfigError::UnknownProvider { name: name.clone(), cause })?;
        return Ok(Some(provider));
    }
    let has_key = config.api_key.is_some();
    let may_fall_back = has_fallback && !has_key;
    let is_for_anthropic = match &config.root_model {
        Some(model) => model.starts_with("claude-") || env.text("ANTHROPIC_BASE_URL").is_some(),
        None => !may_fall_back && (has_key || env.text("ANTHROPIC_API_KEY").is_some()),
    };
    if is_for_anthropic || config.base_url.is_some() {
        return Ok(Some(ProviderName::Anthropic));
    }
    if may_fall_back {
        return Ok(None);
    }
    Err(config.root_model.clone().map_or(ConfigError::NoProvider, ConfigError::ModelWithoutProvider))
}

/// The one that was asked for, or else the first that is installed.
fn choose_cli(named: Option<Backend>, options: &ProviderOptions, env: &Env) -> Result<Backend, ConfigError> {
    const BY_PREFERENCE: [Backend; 4] = [Backend::Codex, Backend::Gemini, Backend::Claude, Backend::Aider];

    let given = options.backend.as_deref().map(values::choice).transpose().map_err(ConfigError::UnknownCli)?;
    let chosen = env.flag_or(named.or(given), "ALEPH_CLI_BACKEND", values::choice)?.unwrap_or_default();
    if chosen != Backend::Auto {
        return Ok(chosen);
    }
    let is_installed = |cli: &Backend| env.program(&cli.to_string()).is_some();
    BY_PREFERENCE.into_iter().find(is_installed).ok_or(ConfigError::NoCli)
}

fn endpoint(
    name: ProviderName,
    config: &RunConfig,
    options: &ProviderOptions,
    env: &Env,
) -> Result<Endpoint, ConfigError> {
    let vendor = Vendor::of(name);
    let url = match &config.base_url {
        Some(url) => models::web_url(url, "the base URL")?,
        None => vendor.url(env)?,
    };
    let is_vendors_server = vendor.is_server(&url, config, env);
    let key = match &config.api_key {
        Some(key) => key.as_str(),
        None => vendor.key(is_vendors_server, env)?,
    };
    let model = config.root_model.as_deref().or(vendor.default_model(env)).ok_or(ConfigError::NoModel)?;
    let default_retry_policy = RetryPolicy::default();
    Ok(Endpoint {
        url: with_version(url),
        key: Some(Secret(key.trim().to_owned())),
        model: Some(model.to_owned()),
        max_tokens: models::max_reply_tokens(env)?,
        is_named: true,
        dialect: vendor.dialect(is_vendors_server, options, env),
        retry_policy: RetryPolicy {
            retries: options.max_retries.unwrap_or(default_retry_policy.retries),
            first_wait: options.backoff_base_seconds.unwrap_or(default_retry_policy.first_wait),
        },
    })
}

/// A provider that is reached over HTTP, with the variables that its own tools read.
struct Vendor {
    provider: ProviderName,
    title: &'static str,
    default_url: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
}

impl Vendor {
    fn of(provider: ProviderName) -> Self {
        match provider {
            ProviderName::Anthropic => Self {
                provider,
                title: "Anthropic",
                default_url: ANTHROPIC_URL,
                url_variable: "ANTHROPIC_BASE_URL",
                key_variable: "ANTHROPIC_API_KEY",
            },
            ProviderName::Openai => Self {
                provider,
                title: "OpenAI",
                default_url: OPENAI_URL,
                url_variable: "OPENAI_BASE_URL",
                key_variable: "OPENAI_API_KEY",
            },
            _ => Self {
                provider,
                title: "llama.cpp",
                default_url: LLAMACPP_URL,
                url_variable: "ALEPH_LLAMACPP_URL",
                key_variable: "LLAMA_API_KEY",
            },
        }
    }

    fn url(&self, env: &Env) -> Result<Url, ConfigError> {
        models::web_url(env.text(self.url_variable).unwrap_or(self.default_url), self.url_variable)
    }

    /// Whether `url` is a server that the vendor's key is meant for.
    fn is_server(&self, url: &Url, config: &RunConfig, env: &Env) -> bool {
        // Many servers speak OpenAI's protocol, and a URL with another vendor's model says nothing of Anthropic.
        let has_foreign_model = config.root_model.as_deref().is_some_and(|model| !model.contains("claude"));
        let was_chosen = self.provider != ProviderName::Openai && (config.provider.is_some() || !has_foreign_model);
        was_chosen
            || self.url(env).is_ok_and(|own| own.origin() == url.origin())
            || models::has_origin(url, self.default_url)
    }

    fn key<'a>(&self, is_vendors_server: bool, env: &'a Env) -> Result<&'a str, ConfigError> {
        let Self { provider, title, url_variable, key_variable, .. } = *self;
        if is_vendors_server && let Some(key) = env.text(key_variable) {
            Ok(key)
        } else if provider == ProviderName::Llamacpp {
            Ok("none")
        } else if is_vendors_server {
            Err(ConfigError::NoKey { provider, key_variable })
        } else {
            Err(ConfigError::NoKeyForOtherServer { provider, vendor: title, key_variable, url_variable })
        }
    }

    fn default_model<'a>(&self, env: &'a Env) -> Option<&'a str> {
        match self.provider {
            ProviderName::Anthropic => Some(ANTHROPIC_MODEL),
            ProviderName::Llamacpp => Some(env.text("ALEPH_LLAMACPP_MODEL").unwrap_or("default")),
            _ => None,
        }
    }

    fn dialect(&self, is_vendors_server: bool, options: &ProviderOptions, env: &Env) -> Dialect {
        if self.provider == ProviderName::Anthropic {
            let version = options.anthropic_version.as_deref().unwrap_or(ANTHROPIC_VERSION);
            return Dialect::Anthropic { version: version.to_owned() };
        }
        let mut organization = options.organization.as_deref();
        if self.provider == ProviderName::Openai && is_vendors_server {
            organization = organization.or(env.text("OPENAI_ORG_ID"));
        }
        Dialect::OpenAi { organization: organization.map(str::to_owned) }
    }
}

/// People write a base URL with and without its `/v1`.
fn with_version(mut url: Url) -> Url {
    let is_version =
        |part: &str| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if !url.path().split('/').any(is_version) && !url.path().ends_with("/chat/completions") {
        url.set_path(&format!("{}/v1", url.path().trim_end_matches('/')));
    }
    url
}
