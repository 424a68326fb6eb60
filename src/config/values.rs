//! The kinds of value that a setting takes, each parsed the same way from every source.
//!
//! A [`Parser`] turns text into a value. Its [`ValueError`] says what was expected; the caller adds the source.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use clap::ValueEnum;
use tracing::level_filters::LevelFilter;

const MAX_CONCURRENCY: usize = 4096;
/// A reply must at least hold the note that says where the rest of it went.
const MIN_REPLY_CHARS: usize = 200;
const MIN_MEMORY_MEGABYTES: u64 = 50;
/// Adding a longer time to the clock could overflow it.
const MAX_SECONDS: f64 = 1e9;

pub type Parser<T> = fn(&str) -> Result<T, ValueError>;

#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("expected one of {}", .0.join(", "))]
    Choice(Vec<String>),
    #[error("expected true or false")]
    Boolean,
    #[error("expected off, error, warn, info, debug or trace")]
    LogLevel,
    #[error("expected a whole number, 0 or more")]
    Count,
    #[error("expected a whole number from 1 to {MAX_CONCURRENCY}")]
    Concurrency,
    #[error("expected a whole number, {MIN_REPLY_CHARS} or more")]
    ReplyChars,
    #[error("expected a number of seconds above 0")]
    Seconds,
    #[error("expected bytes, such as 1000000 or 2GB")]
    Bytes,
    #[error("Python needs at least {MIN_MEMORY_MEGABYTES}MB; the value is in bytes unless it has a unit")]
    TooLittleMemory,
    #[error("expected PORT or HOST:PORT, such as 127.0.0.1:8765")]
    Address,
    #[error("expected a host's name or address")]
    Host,
    #[error("expected a port from 0 to 65535")]
    Port,
    #[error("expected letters, digits, - and _")]
    ServerName,
}

/// Declares an enum that parses from, and prints as, its kebab-case names.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($body:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, ValueEnum)]
        pub enum $name { $($body)* }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_possible_value().map_or(Ok(()), |value| out.write_str(value.get_name()))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                choice(&String::deserialize(source)?).map_err(serde::de::Error::custom)
            }
        }
    )*};
}

choices! {
    WorkspaceMode { #[default] Fixed, Git, Any }
    /// Ordered from loose to strict.
    ActionPolicy {
        #[default]
        #[value(alias = "workspace-write", alias = "write")]
        ReadWrite,
        #[value(alias = "readonly", alias = "safe")]
        ReadOnly,
    }
    /// Ordered from loose to strict.
    ContextPolicy {
        #[default]
        Trusted,
        #[value(alias = "strict", alias = "untrusted", alias = "shared")]
        Isolated,
    }
    ToolDocs { #[default] Concise, Full }
    ToolGroup { #[default] Core, Files, Commands, Notes, Contexts, Recipes, Remote, All }
    Backend { #[default] Auto, Api, Claude, Codex, Gemini, Kimi, Aider }
    ProviderName { #[default] Anthropic, Openai, Cli, #[value(alias = "llama.cpp")] Llamacpp }
    OutputFeedback { #[default] Full, #[value(alias = "minimal")] Metadata }
    /// How a worker's variables are kept safe between cells.
    CheckpointMode {
        #[cfg_attr(target_os = "linux", default)]
        Fork,
        #[cfg_attr(not(target_os = "linux"), default)]
        Copy,
    }
    /// What a context holds. It is a label: the text is the same under each.
    Format {
        #[default]
        Auto,
        #[value(alias = "markdown", alias = "md")]
        Text,
        Json,
        Jsonl,
        #[value(alias = "tsv")]
        Csv,
        Code,
        Binary,
        Mixed,
    }
}

pub fn choice<T: ValueEnum + fmt::Display>(text: &str) -> Result<T, ValueError> {
    let names = || T::value_variants().iter().map(T::to_string).collect();
    T::from_str(text.trim(), true).map_err(|_| ValueError::Choice(names()))
}

pub fn boolean(text: &str) -> Result<bool, ValueError> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "y" | "on" => Ok(true),
        "0" | "false" | "no" | "n" | "off" => Ok(false),
        _ => Err(ValueError::Boolean),
    }
}

pub fn log_level(text: &str) -> Result<LevelFilter, ValueError> {
    text.trim().parse().map_err(|_| ValueError::LogLevel)
}

pub fn count(text: &str) -> Result<usize, ValueError> {
    text.trim().parse().map_err(|_| ValueError::Count)
}

pub fn concurrency(text: &str) -> Result<usize, ValueError> {
    match count(text) {
        Ok(calls @ 1..=MAX_CONCURRENCY) => Ok(calls),
        _ => Err(ValueError::Concurrency),
    }
}

pub fn reply_chars(text: &str) -> Result<usize, ValueError> {
    match count(text) {
        Ok(chars @ MIN_REPLY_CHARS..) => Ok(chars),
        _ => Err(ValueError::ReplyChars),
    }
}

pub fn seconds(text: &str) -> Result<Duration, ValueError> {
    duration(text.trim().parse().map_err(|_| ValueError::Seconds)?)
}

pub fn duration(seconds: f64) -> Result<Duration, ValueError> {
    if seconds > 0.0 { Ok(Duration::from_secs_f64(seconds.min(MAX_SECONDS))) } else { Err(ValueError::Seconds) }
}

pub fn bytes(text: &str) -> Result<u64, ValueError> {
    let size: ByteSize = text.trim().parse().map_err(|_| ValueError::Bytes)?;
    Ok(size.as_u64())
}

pub fn memory(text: &str) -> Result<u64, ValueError> {
    let bytes = bytes(text)?;
    if bytes < MIN_MEMORY_MEGABYTES * bytesize::MB {
        return Err(ValueError::TooLittleMemory);
    }
    Ok(bytes)
}

/// Whether a client left a `${NAME}` in place of its value.
pub fn has_placeholder(text: &str) -> bool {
    text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}
