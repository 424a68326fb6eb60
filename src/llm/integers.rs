//! JSON Schema takes `1.0` for an integer, but Python reads it as a float, which is no index and no count.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Strings are matched too, so that digits in them are passed over.
static STRING_OR_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("a constant"));
/// From here on, an `f64` has no halves.
const NO_FRACTIONS_FROM: f64 = (1u64 << 52) as f64;

/// `json`, with each whole number written as an integer where `is_valid` would not take a fraction.
pub fn with_plain_integers(json: &str, is_valid: impl Fn(&str) -> bool) -> String {
    let rewrite = |found: &Captures<'_>| {
        let token = found.get_match();
        let text = token.as_str();
        let whole_float =
            text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && text.contains(['.', 'e', 'E']));
        let Some(value) = whole_float else { return text.to_owned() };
        let fits = |other: f64| is_valid(&format!("{}{other}{}", &json[..token.start()], &json[token.end()..]));
        let near = value % NO_FRACTIONS_FROM;
        if fits(near + 0.5) || fits(near - 0.5) {
            return text.to_owned();
        }
        match text.split_once('.') {
            // An `f64` would round a long one.
            Some((digits, zeros)) if zeros.bytes().all(|byte| byte == b'0') => digits.to_owned(),
            _ => value.to_string(),
        }
    };
    STRING_OR_NUMBER.replace_all(json, rewrite).into_owned()
}
