//! JSON Schema takes `1.0` for an integer, but Python reads it as a float, which is no index and no count.

use std::ops::Range;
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
        match whole_float(text) {
            Some(value) if !takes_a_fraction(json, token.range(), value, &is_valid) => as_integer(text, value),
            _ => text.to_owned(),
        }
    };
    STRING_OR_NUMBER.replace_all(json, rewrite).into_owned()
}

/// The value of a whole number that is written as a float.
fn whole_float(token: &str) -> Option<f64> {
    let value: f64 = token.parse().ok()?;
    (value.fract() == 0.0 && token.contains(['.', 'e', 'E'])).then_some(value)
}

/// Whether `json` is still valid with half more or less in place of the number.
fn takes_a_fraction(json: &str, number: Range<usize>, value: f64, is_valid: impl Fn(&str) -> bool) -> bool {
    let fits = |other: f64| is_valid(&format!("{}{other}{}", &json[..number.start], &json[number.end..]));
    let near = value % NO_FRACTIONS_FROM;
    fits(near + 0.5) || fits(near - 0.5)
}

fn as_integer(token: &str, value: f64) -> String {
    match token.split_once('.') {
        // An `f64` would round a long one.
        Some((digits, zeros)) if zeros.bytes().all(|byte| byte == b'0') => digits.to_owned(),
        _ => value.to_string(),
    }
}
