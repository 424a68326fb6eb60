//! Keeping keys out of everything that a model or a log can read.

use crate::config::{Env, is_secret_name};

pub struct Secrets {
    /// Longest first.
    all: Vec<String>,
    /// The keys of model providers.
    keys: Vec<String>,
}

impl Secrets {
    /// The secret variables, and the credentials that a backend holds besides.
    pub fn of(env: &Env, held: Vec<String>) -> Self {
        let values = |is_wanted: fn(&str) -> bool| {
            let named = env.variables().filter(|(name, _)| is_wanted(name)).map(|(_, value)| value.trim());
            // Local servers take any word for a key, and these are the usual ones.
            let is_placeholder = |value: &&str| value.len() < 6 || ["ollama", "lm-studio"].contains(value);
            let values = named.chain(held.iter().map(String::as_str)).filter(|value| !is_placeholder(value));
            let mut values: Vec<String> =
                values.flat_map(|value| [value.to_owned(), value.replace('/', "\\/")]).collect();
            values.sort_by_key(|value| std::cmp::Reverse(value.len()));
            values
        };
        // Hiding a plain word or number would change ordinary answers.
        let looks_like_a_key = |value: &String| {
            value.len() >= 24 || (value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic))
        };
        let keys = values(|name| name.ends_with("API_KEY") || name.ends_with("AUTH_TOKEN"));
        Self { all: values(is_secret_name), keys: keys.into_iter().filter(looks_like_a_key).collect() }
    }

    pub fn hide_in_error(&self, text: &str) -> String {
        hide(text, &self.all)
    }

    pub fn hide_in_answer(&self, text: &str) -> String {
        hide(text, &self.keys)
    }
}

fn hide(text: &str, values: &[String]) -> String {
    values.iter().fold(text.to_owned(), |text, value| text.replace(value, "[hidden]"))
}
