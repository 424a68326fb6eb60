//! Who answers sub-queries, and with which key.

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
    pub patience: Patience,
}

#[derive(Clone, Debug)]
pub enum Dialect {
    OpenAi { organization: Option<String> },
    Anthropic { version: String },
}

/// How often a call is tried again after a passing failure. Each wait is twice the last.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    pub retries: u32,
    /// In seconds.
    pub first_wait: f64,
}

impl Default for Patience {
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
        let share = env.or(flags.sub_query_share_session, "ALEPH_SUB_QUERY_SHARE_SESSION", values::boolean)?;
        let max_calls = env.or(flags.max_sub_queries, "ALEPH_MAX_SUB_QUERIES", values::count)?;
        Ok(Self {
            backend: env.or(flags.sub_query_backend, "ALEPH_SUB_QUERY_BACKEND", values::choice)?.unwrap_or_default(),
            timeout: env.or(flags.sub_query_timeout, "ALEPH_SUB_QUERY_TIMEOUT", values::seconds)?,
            concurrency: env.or(None, "ALEPH_SUB_QUERY_CONCURRENCY", values::concurrency)?,
            share_session: share.unwrap_or_default(),
            sharing: ShareSettings::resolve(&env)?,
            max_calls: Some(max_calls.unwrap_or(1000)),
            validation_regex: text(&None, "ALEPH_SUB_QUERY_VALIDATION_REGEX"),
            max_retries: env.or(None, "ALEPH_SUB_QUERY_MAX_RETRIES", values::count)?,
            retry_prompt: text(&None, "ALEPH_SUB_QUERY_RETRY_PROMPT"),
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
        self.timeout.unwrap_or(Duration::from_secs(if backend == Backend::Api { 120 } else { 180 }))
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout.or(self.timeout);
    }

    /// How many calls may be under way at once.
    pub fn concurrency(&self, backend: Backend) -> usize {
        self.concurrency.unwrap_or(if backend == Backend::Api { 16 } else { 4 })
    }
}

impl Endpoint {
    /// A vendor's key goes only to that vendor, or to `OPENAI_BASE_URL` if the user set that for it.
    fn resolve(model: Option<String>, env: &Env) -> Result<Self, ConfigError> {
        let url_in = |name: &str| env.text(name).map(|text| web_url(text, name)).transpose();
        let [openai, mimo] = [OPENAI_URL, MIMO_URL].map(|url| Url::parse(url).expect("a constant URL"));
        let [own_key, openai_key, mimo_key] =
            ["ALEPH_SUB_QUERY_API_KEY", "OPENAI_API_KEY", "MIMO_API_KEY"].map(|name| env.text(name));
        let own_url = url_in("ALEPH_SUB_QUERY_URL")?;
        // Other programs read this variable too, so it is an error only when Aleph would use it.
        let base_url =
            url_in("OPENAI_BASE_URL").or_else(|error| if model.is_some() { Err(error) } else { Ok(None) })?;
        let is_named = own_url.is_some() || mimo_key.is_some() || (base_url.is_some() && model.is_some());

        let base_is_for_openai_key =
            openai_key.is_some() && base_url.as_ref().is_some_and(|url| url.origin() != mimo.origin());
        let url = match (own_url, base_url.clone(), own_key.is_none() && mimo_key.is_some()) {
            (Some(url), _, _) => url,
            (None, Some(url), uses_mimo) if !(uses_mimo && base_is_for_openai_key && model.is_none()) => url,
            (None, _, true) => mimo.clone(),
            (None, _, false) => openai.clone(),
        };
        let is_base = base_url.is_some_and(|base| base.origin() == url.origin());
        let openai_key = openai_key.filter(|_| is_base || url.origin() == openai.origin());
        let is_mimo = url.scheme() == "https" && url.domain().is_some_and(|host| host.ends_with(MIMO_DOMAIN));
        let base_is_for_mimo_key = !base_is_for_openai_key && url.origin() != openai.origin();
        let mimo_key = mimo_key.filter(|_| is_mimo || (is_base && base_is_for_mimo_key));
        Ok(Self {
            key: own_key.or(mimo_key).or(openai_key).map(|key| Secret(key.trim().to_owned())),
            model: model.or_else(|| (own_key.is_none() && mimo_key.is_some()).then(|| MIMO_MODEL.to_owned())),
            max_tokens: max_reply_tokens(env)?,
            url,
            is_named,
            dialect: Dialect::OpenAi { organization: None },
            patience: Patience::default(),
        })
    }
}

pub(super) fn max_reply_tokens(env: &Env) -> Result<usize, ConfigError> {
    Ok(env.or(None, "ALEPH_SUB_QUERY_MAX_TOKENS", values::count)?.unwrap_or(8192))
}

/// The value stays out of the message: it may hold a key.
pub(super) fn web_url(text: &str, source: &str) -> Result<Url, ConfigError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| ConfigError(format!("invalid value for {source}: expected a URL such as {OPENAI_URL}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host, the key, the model, and whether `auto` prefers it.
    fn route(variables: &[(&str, &str)]) -> String {
        let env = Env::of(variables.iter().copied());
        let api = ModelSettings::resolve(&Flags::default(), env.into()).unwrap().api.unwrap();
        let [key, model] = [api.key.map(|key| key.0), api.model].map(|part| part.unwrap_or("-".into()));
        format!("{} {key} {model} {}", api.url.host_str().unwrap(), api.is_named)
    }

    #[test]
    fn each_key_goes_only_where_it_belongs() {
        let (own, openai, mimo) =
            (("ALEPH_SUB_QUERY_API_KEY", "own"), ("OPENAI_API_KEY", "oa"), ("MIMO_API_KEY", "mi"));
        let (url, base) = (("ALEPH_SUB_QUERY_URL", "http://url.test/v1"), ("OPENAI_BASE_URL", "http://base.test/v1"));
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
