//! A [`Level`] is how grave a line of a log is.

/// From the gravest down.
const NAMES: [&str; 14] = [
    "EMERG", "ALERT", "PANIC", "FATAL", "CRITICAL", "CRIT", "SEVERE", "ERROR", "WARNING", "WARN", "NOTICE", "INFO",
    "DEBUG", "TRACE",
];

/// A graver level sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level(usize);

impl Level {
    pub const WARNING: Self = Self(8);
    pub const INFO: Self = Self(11);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(Self)
    }

    /// In any case.
    pub fn named(word: &str) -> Option<Self> {
        NAMES.iter().position(|name| name.eq_ignore_ascii_case(word)).map(Self)
    }

    pub fn name(self) -> &'static str {
        NAMES[self.0]
    }

    pub fn is_failure(self) -> bool {
        self < Self::WARNING
    }
}
