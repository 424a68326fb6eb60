//! What makes an answer good: it fits the regex and the schema that were asked for.
//!
//! [`Checks`] gives a [`Verdict`] on each reply. The [`Complaint`] about a bad one goes into the next prompt.

use std::sync::Arc;

use serde_json::Value;

use super::Refusal;
use super::integers::with_plain_integers;
use crate::wording::clipped;

const MAX_MISMATCH_CHARS: usize = 300;
const DEFAULT_RETRY_PROMPT: &str = "Answer again, in the required form.";

#[derive(Default)]
pub struct Checks<'a> {
    pub regex: Option<RegexCheck<'a>>,
    pub schema: Option<Schema>,
    /// How often to ask again after an answer that does not fit.
    pub retries: usize,
    pub retry_prompt: Option<&'a str>,
}

pub struct RegexCheck<'a> {
    pub pattern: &'a str,
    /// Python's `re.search(pattern, text, re.MULTILINE)`.
    pub search: &'a dyn Fn(&str, &str) -> Result<bool, Refusal>,
}

impl RegexCheck<'_> {
    fn matches(&self, text: &str) -> Result<bool, Refusal> {
        (self.search)(self.pattern, text)
    }
}

/// The answer to return, or what is wrong with the reply.
pub type Verdict = Result<Arc<str>, Complaint>;

/// Each completes "The reply …".
#[derive(Debug, thiserror::Error)]
pub enum Complaint {
    #[error("failed validation regex {0}")]
    NoMatch(String),
    #[error("failed the schema: it is not JSON ({0})")]
    NotJson(serde_json::Error),
    #[error("failed the schema: {}", clipped(&format!("at '{path}', {reason}"), MAX_MISMATCH_CHARS))]
    Mismatch { path: String, reason: String },
}

pub struct Schema {
    text: String,
    validator: jsonschema::Validator,
}

impl Schema {
    /// A `$ref` to a file or a URL is an error: nothing is ever fetched.
    pub fn new(json: &str) -> Result<Self, Refusal> {
        let schema: Value = serde_json::from_str(json).map_err(|error| Refusal::InvalidSchema(error.to_string()))?;
        let validator =
            jsonschema::validator_for(&schema).map_err(|error| Refusal::InvalidSchema(error.to_string()))?;
        Ok(Self { text: schema.to_string(), validator })
    }

    fn fits(&self, json: &str) -> bool {
        serde_json::from_str(json).is_ok_and(|value| self.validator.is_valid(&value))
    }

    fn judge(&self, reply: &str) -> Verdict {
        let (json, value) = json_in(reply).map_err(Complaint::NotJson)?;
        if let Err(error) = self.validator.validate(&value) {
            return Err(Complaint::Mismatch { path: error.instance_path().to_string(), reason: error.to_string() });
        }
        if self.text.contains("integer") {
            return Ok(with_plain_integers(json, |json| self.fits(json)).into());
        }
        Ok(json.into())
    }
}

/// The JSON in a reply, as text and parsed. Models like to wrap it in a fence.
fn json_in(reply: &str) -> serde_json::Result<(&str, Value)> {
    match serde_json::from_str(reply) {
        Ok(value) => Ok((reply, value)),
        Err(error) => {
            let json = only_fenced_block(reply).ok_or(error)?;
            Ok((json, serde_json::from_str(json)?))
        }
    }
}

/// `None` if there is no telling where the answer is: in one of two blocks, or in more data after the block.
fn only_fenced_block(reply: &str) -> Option<&str> {
    let parts: Vec<&str> = reply.split("```").collect();
    let [_, block, after] = parts[..] else { return None };
    if after.contains(|c: char| c.is_ascii_digit() || "{[".contains(c)) {
        return None;
    }
    Some(block.strip_prefix("json").or(block.strip_prefix("JSON")).unwrap_or(block).trim())
}

impl Checks<'_> {
    pub(super) fn regex_text(&self) -> Option<&str> {
        self.regex.as_ref().map(|regex| regex.pattern)
    }

    pub(super) fn schema_text(&self) -> Option<&str> {
        self.schema.as_ref().map(|schema| schema.text.as_str())
    }

    /// Refuses a regex that does not compile, before anything is paid for.
    pub(super) fn verify(&self) -> Result<(), Refusal> {
        if let Some(regex) = &self.regex {
            regex.matches("")?;
        }
        Ok(())
    }

    /// The prompt, with the form that is wanted and with what was wrong last time.
    pub(super) fn task(&self, prompt: &str, complaint: Option<&Complaint>) -> String {
        let mut task = prompt.to_owned();
        if let Some(schema) = self.schema_text() {
            task += "\n\nReply with one JSON value, and nothing else, that fits this JSON Schema:\n";
            task += schema;
        }
        if let Some(complaint) = complaint {
            let retry_prompt = self.retry_prompt.unwrap_or(DEFAULT_RETRY_PROMPT);
            task += &format!("\n\n{retry_prompt}\nThe last reply {complaint}.");
        }
        task
    }

    pub(super) fn judge(&self, reply: &str) -> Result<Verdict, Refusal> {
        if let Some(regex) = &self.regex
            && !regex.matches(reply)?
        {
            return Ok(Err(Complaint::NoMatch(regex.pattern.to_owned())));
        }
        Ok(match &self.schema {
            Some(schema) => schema.judge(reply),
            None => Ok(reply.into()),
        })
    }
}
