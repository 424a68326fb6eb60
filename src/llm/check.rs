//! What makes an answer good: it is there, and it fits the regex and the schema that were asked for.

use std::sync::Arc;

use serde_json::Value;

use super::Refusal;
use super::integers::with_plain_integers;
use crate::wording::clipped;

/// Python's `re.search(pattern, text, re.MULTILINE)`.
pub type Matcher<'a> = &'a dyn Fn(&str, &str) -> Result<bool, Refusal>;

#[derive(Default)]
pub struct Checks<'a> {
    pub regex: Option<(&'a str, Matcher<'a>)>,
    pub schema: Option<Schema>,
    /// How often to ask again after an answer that does not fit.
    pub retries: usize,
    pub retry_prompt: Option<&'a str>,
}

pub struct Schema {
    text: String,
    validator: jsonschema::Validator,
}

impl Schema {
    /// A `$ref` to a file or a URL is an error: nothing is ever fetched.
    pub fn new(json: &str) -> Result<Self, Refusal> {
        let invalid = |error: &dyn std::fmt::Display| Refusal(format!("schema is not a valid JSON Schema: {error}."));
        let schema: Value = serde_json::from_str(json).map_err(|error| invalid(&error))?;
        let validator = jsonschema::validator_for(&schema).map_err(|error| invalid(&error))?;
        Ok(Self { text: schema.to_string(), validator })
    }

    fn fits(&self, json: &str) -> bool {
        serde_json::from_str(json).is_ok_and(|value| self.validator.is_valid(&value))
    }

    /// The JSON in an answer, which models like to wrap in a fence.
    fn accept(&self, answer: &str) -> Result<Arc<str>, String> {
        let parsed = serde_json::from_str::<Value>(answer).map(|value| (answer, value)).or_else(|error| {
            // With two fences, there is no telling which holds the answer.
            let [_, fenced, after] = answer.split("```").collect::<Vec<_>>()[..] else { return Err(error) };
            // Nor if more data follows the fence.
            if after.contains(|c: char| c.is_ascii_digit() || "{[".contains(c)) {
                return Err(error);
            }
            let json = fenced.strip_prefix("json").or(fenced.strip_prefix("JSON")).unwrap_or(fenced).trim();
            serde_json::from_str(json).map(|value| (json, value))
        });
        let (json, value) = parsed.map_err(|error| format!("it is not JSON ({error})"))?;
        match self.validator.validate(&value) {
            Ok(()) if self.text.contains("integer") => Ok(with_plain_integers(json, |json| self.fits(json)).into()),
            Ok(()) => Ok(json.into()),
            Err(error) => Err(clipped(&format!("at '{}', {error}", error.instance_path()), 300)),
        }
    }
}

impl Checks<'_> {
    /// What the cache key needs from these checks.
    pub(super) fn identity(&self) -> [Option<&str>; 2] {
        [self.regex.map(|(regex, _)| regex), self.schema.as_ref().map(|schema| schema.text.as_str())]
    }

    /// Refuses a regex that does not compile, before anything is paid for.
    pub(super) fn verify(&self) -> Result<(), Refusal> {
        self.regex.map_or(Ok(()), |(regex, matches)| matches(regex, "").map(drop))
    }

    /// The prompt, with the form that is wanted and with what was wrong last time.
    pub(super) fn task(&self, prompt: &str, complaint: Option<&str>) -> String {
        let schema = self.schema.as_ref().map(|schema| {
            format!("Reply with one JSON value, and nothing else, that fits this JSON Schema:\n{}", schema.text)
        });
        let retry = complaint.map(|complaint| {
            format!(
                "{}\nThe last reply {complaint}.",
                self.retry_prompt.unwrap_or("Answer again, in the required form.")
            )
        });
        [Some(prompt.to_owned()), schema, retry].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    /// The answer to return, or a complaint that completes "The reply …".
    pub(super) fn accept(&self, answer: &str) -> Result<Result<Arc<str>, String>, Refusal> {
        if let Some((regex, matches)) = self.regex
            && !matches(regex, answer)?
        {
            return Ok(Err(format!("failed validation regex {regex}")));
        }
        Ok(match &self.schema {
            Some(schema) => schema.accept(answer).map_err(|why| format!("failed the schema: {why}")),
            None => Ok(answer.into()),
        })
    }
}
