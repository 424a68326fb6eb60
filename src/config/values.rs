//! The kinds of value that a setting takes, each parsed the same way from every source.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use clap::ValueEnum;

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

pub fn choice<T: ValueEnum + fmt::Display>(text: &str) -> Result<T, String> {
    T::from_str(text.trim(), true).map_err(|_| {
        let names: Vec<String> = T::value_variants().iter().map(T::to_string).collect();
        format!("expected one of {}", names.join(", "))
    })
}

pub fn boolean(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "y" | "on" => Ok(true),
        "0" | "false" | "no" | "n" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

pub fn log_level(text: &str) -> Result<tracing::level_filters::LevelFilter, String> {
    text.trim().parse().map_err(|_| "expected off, error, warn, info, debug or trace".into())
}

pub fn count(text: &str) -> Result<usize, String> {
    text.trim().parse().map_err(|_| "expected a whole number, 0 or more".into())
}

pub fn concurrency(text: &str) -> Result<usize, String> {
    count(text)
        .ok()
        .filter(|calls| (1..=4096).contains(calls))
        .ok_or_else(|| "expected a whole number from 1 to 4096".into())
}

/// A reply must at least hold the note that says where the rest of it went.
pub fn reply_chars(text: &str) -> Result<usize, String> {
    count(text).ok().filter(|&chars| chars >= 200).ok_or_else(|| "expected a whole number, 200 or more".into())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    duration(text.trim().parse().unwrap_or(f64::NAN))
}

pub fn duration(seconds: f64) -> Result<Duration, String> {
    // Adding a longer time to the clock could overflow it.
    const LONGEST: f64 = 1e9;
    if seconds > 0.0 {
        Ok(Duration::from_secs_f64(seconds.min(LONGEST)))
    } else {
        Err("expected a number of seconds above 0".into())
    }
}

pub fn bytes(text: &str) -> Result<u64, String> {
    let size: Option<ByteSize> = text.trim().parse().ok();
    size.map(|size| size.0).ok_or_else(|| "expected bytes, such as 1000000 or 2GB".into())
}

pub fn memory(text: &str) -> Result<u64, String> {
    match bytes(text)? {
        enough @ 50_000_000.. => Ok(enough),
        _ => Err("Python needs at least 50MB; the value is in bytes unless it has a unit".into()),
    }
}

/// Whether a client left a `${NAME}` in place of its value.
pub fn has_placeholder(text: &str) -> bool {
    text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}
