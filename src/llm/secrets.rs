//! Keeping keys out of everything that a model or a log can read.

use std::cmp::Reverse;

use crate::config::{Env, is_secret_name};

/// Local servers take any word for a key: one shorter than this, or one of the `PLACEHOLDERS`.
const MIN_SECRET_BYTES: usize = 6;
const PLACEHOLDERS: [&str; 2] = ["ollama", "lm-studio"];
/// From this length on, a value is no plain word or number.
const LONG_KEY_BYTES: usize = 24;

/// Both lists have the longest first.
pub struct Secrets {
    all: Vec<String>,
    /// The keys of model providers.
    keys: Vec<String>,
}

impl Secrets {
    /// The secret variables, and the credentials that a backend holds besides.
    pub fn of(env: &Env, held: Vec<String>) -> Self {
        let mut keys = spellings(env, is_key_name, &held);
        // Hiding a plain word or number would change ordinary answers.
        keys.retain(|value| looks_like_a_key(value));
        Self { all: spellings(env, is_secret_name, &held), keys }
    }

    pub fn hide_in_error(&self, text: &str) -> String {
        hide(text, &self.all)
    }

    pub fn hide_in_answer(&self, text: &str) -> String {
        hide(text, &self.keys)
    }
}

/// The wanted variables and the `held` values, each as it is and as JSON may escape it.
fn spellings(env: &Env, is_wanted: fn(&str) -> bool, held: &[String]) -> Vec<String> {
    let named = env.variables().filter(|(name, _)| is_wanted(name)).map(|(_, value)| value.trim());
    let mut spellings = Vec::new();
    for value in named.chain(held.iter().map(String::as_str)) {
        if value.len() >= MIN_SECRET_BYTES && !PLACEHOLDERS.contains(&value) {
            spellings.push(value.to_owned());
            spellings.push(value.replace('/', "\\/"));
        }
    }
    spellings.sort_by_key(|value| Reverse(value.len()));
    spellings
}

fn is_key_name(name: &str) -> bool {
    name.ends_with("API_KEY") || name.ends_with("AUTH_TOKEN")
}

fn looks_like_a_key(value: &str) -> bool {
    let mixes_digits_and_letters = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() >= LONG_KEY_BYTES || mixes_digits_and_letters
}

fn hide(text: &str, values: &[String]) -> String {
    values.iter().fold(text.to_owned(), |text, value| text.replace(value, "[hidden]"))
}
