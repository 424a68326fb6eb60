//! Who answers sub-queries, and with which key.
//!
//! [`ModelSettings`] has an [`Endpoint`] for the `api` backend, and [`CliChoices`] for each CLI that takes any.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;

use super::values::{self, Backend};
use super::{ConfigError, Env, Flags, ShareSettings};

pub(super) const OPENAI_URL: &str = "https://api.openai.com/v1";
const MIMO_URL: &str = "https://api.xiaomimimo.com/v1";
const MIMO_DOMAIN: &str = ".xiaomimimo.com";
const MIMO_MODEL: &str = "mimo-v2-flash";

const DEFAULT_MAX_CALLS: usize = 1000;
const DEFAULT_MAX_REPLY_TOKENS: usize = 8192;
const API_TIMEOUT: Duration = Duration::from_secs(120);
const CLI_TIMEOUT: Duration = Duration::from_secs(180);
const API_CONCURRENCY: usize = 16;
const CLI_CONCURRENCY: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct ModelSettings {
    pub backend: Backend,
    timeout: Option<Duration>,
    concurrency: Option<usize>,
    pub share_session: bool,
    pub sharing: ShareSettings,
    /// `None` is no limit.
    pub max_calls: Option<usize>,
    pub validation_regex: Option<String>,
    pub max_retries: Option<usize>,
    pub retry_prompt: Option<String>,
    pub api: Option<Endpoint>,
    pub claude: CliChoices,
    pub codex: CliChoices,
    /// What a CLI's own environment is picked from.
    pub env: Arc<Env>,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: Url,
    pub key: Option<Secret>,
    pub model: Option<String>,
    pub max_tokens: usize,
    /// The user pointed at it, so `auto` prefers it to any CLI.
    pub is_named: bool,
    pub dialect: Dialect,
    pub retry_policy: RetryPolicy,
}

#[derive(Clone, Debug)]
pub enum Dialect {
    OpenAi { organization: Option<String> },
    Anthropic { version: String },
}

/// How often a call is tried again after a passing failure. Each wait is twice the last.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub retries: u32,
    /// In seconds.
    pub first_wait: f64,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self { retries: 6, first_wait: 0.2 }
    }
}

#[derive(Clone, Debug, Default)]
pub struct CliChoices {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub profile: Option<String>,
}

#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("[hidden]")
    }
}

impl ModelSettings {
    pub(super) fn resolve(flags: &Flags, env: Arc<Env>) -> Result<Self, ConfigError> {
        let text = |flag: &Option<String>, name: &str| flag.clone().or_else(|| env.text(name).map(str::to_owned));
        let share = env.flag_or(flags.sub_query_share_session, "ALEPH_SUB_QUERY_SHARE_SESSION", values::boolean)?;
        let max_calls = env.flag_or(flags.max_sub_queries, "ALEPH_MAX_SUB_QUERIES", values::count)?;
        Ok(Self {
            backend: env
                .flag_or(flags.sub_query_backend, "ALEPH_SUB_QUERY_BACKEND", values::choice)?
                .unwrap_or_default(),
            timeout: env.flag_or(flags.sub_query_timeout, "ALEPH_SUB_QUERY_TIMEOUT", values::seconds)?,
            concurrency: env.parsed("ALEPH_SUB_QUERY_CONCURRENCY", values::concurrency)?,
            share_session: share.unwrap_or_default(),
            sharing: ShareSettings::resolve(&env)?,
            max_calls: Some(max_calls.unwrap_or(DEFAULT_MAX_CALLS)),
            validation_regex: env.text("ALEPH_SUB_QUERY_VALIDATION_REGEX").map(str::to_owned),
            max_retries: env.parsed("ALEPH_SUB_QUERY_MAX_RETRIES", values::count)?,
            retry_prompt: env.text("ALEPH_SUB_QUERY_RETRY_PROMPT").map(str::to_owned),
            api: Some(Endpoint::resolve(text(&flags.sub_query_api_model, "ALEPH_SUB_QUERY_MODEL"), &env)?),
            claude: CliChoices {
                model: text(&flags.sub_query_claude_model, "ALEPH_SUB_QUERY_CLAUDE_MODEL"),
                effort: text(&flags.sub_query_claude_effort, "ALEPH_SUB_QUERY_CLAUDE_EFFORT"),
                profile: None,
            },
            codex: CliChoices {
                model: text(&flags.sub_query_codex_model, "ALEPH_SUB_QUERY_CODEX_MODEL"),
                effort: text(&flags.sub_query_codex_reasoning_effort, "ALEPH_SUB_QUERY_CODEX_REASONING_EFFORT"),
                profile: text(&flags.sub_query_codex_profile, "ALEPH_SUB_QUERY_CODEX_PROFILE"),
            },
            env,
        })
    }

    /// The time limit of one call.
    pub fn timeout(&self, backend: Backend) -> Duration {
        self.timeout.unwrap_or(if backend == Backend::Api { API_TIMEOUT } else { CLI_TIMEOUT })
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout.or(self.timeout);
    }

    /// How many calls may be under way at once.
    pub fn concurrency(&self, backend: Backend) -> usize {
        self.concurrency.unwrap_or(if backend == Backend::Api { API_CONCURRENCY } else { CLI_CONCURRENCY })
    }
}

impl Endpoint {
    fn resolve(model: Option<String>, env: &Env) -> Result<Self, ConfigError> {
        let given = ApiVariables::read(env, model.is_some())?;
        let url = given.url();
        let mimo_key = given.mimo_key_for(&url);
        let key = given.own_key.or(mimo_key).or(given.openai_key_for(&url));
        let uses_mimo_key = given.own_key.is_none() && mimo_key.is_some();
        Ok(Self {
            url,
            key: key.map(|key| Secret(key.trim().to_owned())),
            model: model.or_else(|| uses_mimo_key.then(|| MIMO_MODEL.to_owned())),
            max_tokens: max_reply_tokens(env)?,
            is_named: given.name_an_endpoint(),
            dialect: Dialect::OpenAi { organization: None },
            retry_policy: RetryPolicy::default(),
        })
    }
}

/// The variables that choose the `api` backend's URL and key.
///
/// A vendor's key goes only to that vendor, or to `OPENAI_BASE_URL` if the user set that for it.
struct ApiVariables<'a> {
    own_url: Option<Url>,
    /// `OPENAI_BASE_URL`.
    base_url: Option<Url>,
    own_key: Option<&'a str>,
    openai_key: Option<&'a str>,
    mimo_key: Option<&'a str>,
    has_model: bool,
}

impl<'a> ApiVariables<'a> {
    fn read(env: &'a Env, has_model: bool) -> Result<Self, ConfigError> {
        let url_in = |name: &'static str| env.text(name).map(|text| web_url(text, name)).transpose();
        let own_url = url_in("ALEPH_SUB_QUERY_URL")?;
        let base_url = match url_in("OPENAI_BASE_URL") {
            // Other programs read this variable too, so it is an error only when Aleph would use it.
            Err(_) if !has_model => None,
            parsed => parsed?,
        };
        Ok(Self {
            own_url,
            base_url,
            own_key: env.text("ALEPH_SUB_QUERY_API_KEY"),
            openai_key: env.text("OPENAI_API_KEY"),
            mimo_key: env.text("MIMO_API_KEY"),
            has_model,
        })
    }

    fn name_an_endpoint(&self) -> bool {
        self.own_url.is_some() || self.mimo_key.is_some() || (self.base_url.is_some() && self.has_model)
    }

    fn url(&self) -> Url {
        if let Some(url) = &self.own_url {
            return url.clone();
        }
        let wants_mimo = self.own_key.is_none() && self.mimo_key.is_some();
        // Without a model of its own, a base URL that goes with OpenAI's key was set for another program.
        let skips_base_url = wants_mimo && self.base_url_is_for_openai_key() && !self.has_model;
        match &self.base_url {
            Some(url) if !skips_base_url => url.clone(),
            _ => constant_url(if wants_mimo { MIMO_URL } else { OPENAI_URL }),
        }
    }

    fn openai_key_for(&self, url: &Url) -> Option<&'a str> {
        if self.is_base_url(url) || has_origin(url, OPENAI_URL) { self.openai_key } else { None }
    }

    fn mimo_key_for(&self, url: &Url) -> Option<&'a str> {
        let is_mimo = url.scheme() == "https" && url.domain().is_some_and(|host| host.ends_with(MIMO_DOMAIN));
        let is_for_openai_key = self.base_url_is_for_openai_key() || has_origin(url, OPENAI_URL);
        if is_mimo || (self.is_base_url(url) && !is_for_openai_key) { self.mimo_key } else { None }
    }

    fn is_base_url(&self, url: &Url) -> bool {
        self.base_url.as_ref().is_some_and(|base| base.origin() == url.origin())
    }

    fn base_url_is_for_openai_key(&self) -> bool {
        self.openai_key.is_some() && self.base_url.as_ref().is_some_and(|url| !has_origin(url, MIMO_URL))
    }
}

fn constant_url(url: &'static str) -> Url {
    Url::parse(url).expect("a constant URL")
}

pub(super) fn has_origin(url: &Url, vendors_url: &'static str) -> bool {
    url.origin() == constant_url(vendors_url).origin()
}

pub(super) fn max_reply_tokens(env: &Env) -> Result<usize, ConfigError> {
    Ok(env.parsed("ALEPH_SUB_QUERY_MAX_TOKENS", values::count)?.unwrap_or(DEFAULT_MAX_REPLY_TOKENS))
}

pub(super) fn web_url(text: &str, setting: &'static str) -> Result<Url, ConfigError> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(ConfigError::Url { setting }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host, the key, the model, and whether `auto` prefers it.
    fn route(variables: &[(&str, &str)]) -> String {
        let env = Env::of(variables.iter().copied());
        let api = ModelSettings::resolve(&Flags::default(), env.into()).unwrap().api.unwrap();
        let key = api.key.map_or("-".into(), |key| key.0);
        let model = api.model.unwrap_or("-".into());
        format!("{} {key} {model} {}", api.url.host_str().unwrap(), api.is_named)
    }

    #[test]
    fn each_key_goes_only_where_it_belongs() {
        let own = ("ALEPH_SUB_QUERY_API_KEY", "own");
        let openai = ("OPENAI_API_KEY", "oa");
        let mimo = ("MIMO_API_KEY", "mi");
        let url = ("ALEPH_SUB_QUERY_URL", "http://url.test/v1");
        let base = ("OPENAI_BASE_URL", "http://base.test/v1");
        let model = ("ALEPH_SUB_QUERY_MODEL", "m");
        assert_eq!(route(&[openai, model]), "api.openai.com oa m false");
        assert_eq!(route(&[openai, base, model]), "base.test oa m true");
        assert_eq!(route(&[openai, base]), "base.test oa - false");
        assert_eq!(route(&[openai, base, url, model]), "url.test - m true");
        assert_eq!(route(&[own, openai, mimo, url]), "url.test own - true");
        assert_eq!(route(&[mimo, openai]), "api.xiaomimimo.com mi mimo-v2-flash true");
        assert_eq!(route(&[mimo, openai, ("OPENAI_BASE_URL", MIMO_URL)]), "api.xiaomimimo.com mi mimo-v2-flash true");
        assert_eq!(route(&[mimo, openai, base]), "api.xiaomimimo.com mi mimo-v2-flash true");
        assert_eq!(route(&[mimo, openai, base, model]), "base.test oa m true");
        assert_eq!(route(&[mimo, base]), "base.test mi mimo-v2-flash true");
        assert_eq!(route(&[mimo, url, model]), "url.test - m true");
        assert_eq!(route(&[mimo, base, url, model]), "url.test - m true");
        assert_eq!(route(&[mimo, ("ALEPH_SUB_QUERY_URL", MIMO_URL)]), "api.xiaomimimo.com mi mimo-v2-flash true");
        assert_eq!(route(&[mimo, ("ALEPH_SUB_QUERY_URL", OPENAI_URL)]), "api.openai.com - - true");
        assert_eq!(route(&[("ALEPH_SUB_QUERY_API_KEY", "${KEY}"), url]), "url.test - - true");
    }
}
