//! Keeping keys out of everything that a model or a log can read.

use crate::config::Env;

/// Whether a variable's name marks its value as a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "CREDENTIALS"];
    name.split('_').any(|word| words.contains(&word))
}

/// The values of the secret variables, longest first.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(env: &Env) -> Self {
        // Local servers take any word for a key, and these are the usual ones.
        let is_placeholder = |value: &str| value.len() < 6 || ["ollama", "lm-studio"].contains(&value);
        let values = env.variables().filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.trim());
        let mut values: Vec<String> = values.filter(|value| !is_placeholder(value)).map(str::to_owned).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub fn hide_in_error(&self, text: &str) -> String {
        hide(text, self.0.iter())
    }

    /// A password that is a plain word stays, since hiding it would change ordinary answers.
    pub fn hide_in_answer(&self, text: &str) -> String {
        let is_word = |value: &&String| value.len() < 16 && value.chars().all(char::is_alphabetic);
        hide(text, self.0.iter().filter(|value| !is_word(value)))
    }
}

fn hide<'a>(text: &str, values: impl Iterator<Item = &'a String>) -> String {
    values.fold(text.to_owned(), |text, value| text.replace(value, "[hidden]"))
}
