//! Why the settings cannot be used. No message quotes a value that may hold a key.

use std::io;
use std::path::PathBuf;

use super::models::OPENAI_URL;
use super::values::{ProviderName, ValueError};
use crate::wording::first_line;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    // Flags and variables.
    #[error("{}", first_line(.0).replace("error: ", ""))]
    Arguments(#[from] clap::Error),
    #[error("invalid value '{value}' for {name}: {cause}")]
    Variable { name: &'static str, value: String, cause: ValueError },
    #[error("invalid value for ALEPH_HTTP_TOKEN: expected ASCII without spaces")]
    HttpToken,
    #[error("invalid value for {setting}: expected a URL such as {OPENAI_URL}")]
    Url { setting: &'static str },

    // Files.
    #[error("--env-file {}: {cause}", .path.display())]
    EnvFile { path: PathBuf, cause: EnvFileError },
    /// A parser's further lines quote the file.
    #[error("{}: {}", .path.display(), first_line(.cause))]
    ConfigFile { path: PathBuf, cause: ConfigFileError },

    // The loop's provider.
    #[error("Unknown provider '{name}': {cause}.")]
    UnknownProvider { name: String, cause: ValueError },
    #[error(
        "No API key found (API key not found), so there is no model to ask. Set ANTHROPIC_API_KEY; or \
         ALEPH_PROVIDER=openai with ALEPH_MODEL and ALEPH_API_KEY (and ALEPH_BASE_URL for another server); \
         or install one of the CLIs codex, gemini or claude."
    )]
    NoProvider,
    #[error(
        "There is no telling who serves the model '{0}'. Give --provider or ALEPH_PROVIDER too: anthropic, \
         openai, cli or llamacpp."
    )]
    ModelWithoutProvider(String),
    #[error("No model configured. Give --model or ALEPH_MODEL.")]
    NoModel,
    #[error("No API key found for the provider {provider} (API key not found). Set ALEPH_API_KEY or {key_variable}.")]
    NoKey { provider: ProviderName, key_variable: &'static str },
    #[error(
        "No API key found for the provider {provider} (API key not found). Set ALEPH_API_KEY; a local server takes \
         any. {key_variable} is sent only to {vendor} or {url_variable}."
    )]
    NoKeyForOtherServer {
        provider: ProviderName,
        vendor: &'static str,
        key_variable: &'static str,
        url_variable: &'static str,
    },
    #[error("Unknown CLI backend: {0}.")]
    UnknownCli(ValueError),
    #[error("CLI backend not found on the PATH. Install codex, gemini, claude or aider, or choose another provider.")]
    NoCli,
}

#[derive(Debug, thiserror::Error)]
pub enum EnvFileError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("line {line} opens a quote that is not closed")]
    OpenQuote { line: usize },
    #[error("line {line} is not NAME=value")]
    NotAnAssignment { line: usize },
    #[error("line {line} is not UTF-8")]
    NotUtf8 { line: usize },
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigFileError {
    #[error("unknown field `{key}`; the fields are {}", .known.join(", "))]
    UnknownKey { key: String, known: Vec<String> },
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not UTF-8. Save it in that encoding")]
    NotUtf8,
    #[error("{}", .0.render_with_formatter(&serde_saphyr::UserMessageFormatter))]
    Yaml(Box<serde_saphyr::Error>),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}
