//! What the model is told: the method, what is left of the budget, and what its cells did.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::config::values::OutputFeedback;
use crate::llm::BYTES_PER_TOKEN;
use crate::llm::budget::Budget;
use crate::sandbox::Outcome;
use crate::text::{Text, head_and_tail};
use crate::wording::{counted, grouped, listed};

/// A template in the syntax of Python's `str.format`.
pub const DEFAULT_SYSTEM_PROMPT: &str = include_str!("prompt.txt");

/// The streams of a cell that are over one in this many parts of its limit share that limit.
const LARGE_STREAM_PARTS: usize = 4;
const SHORTEST_FENCE: usize = 3;

/// What the model is told when its reply cannot be taken as it is.
#[derive(derive_more::Display)]
pub enum Correction<'a> {
    #[display("That reply was empty or cut short. Write one short ```python block, or FINAL(the answer).")]
    EmptyReply,
    #[display("That reply had no code and no final answer. Write a ```python block, or FINAL(the answer).")]
    NoAction,
    #[display("{_0} is a variable. Write FINAL_VAR({_0}) for its value, or FINAL(\"{_0}\") for the word.")]
    VariableAsAnswer(&'a str),
    #[display(
        "Outside a ```python block, nothing in FINAL is evaluated. Put that line in a block, or quote the words."
    )]
    CodeAsAnswer,
    #[display("That final answer is empty.")]
    EmptyAnswer,
    #[display("The later blocks did not run.")]
    BlocksSkipped,
    #[display(
        "Your final answer was not accepted, because you wrote it before you saw this output. \
         Read the output, then answer again, with no code block outside FINAL(...)."
    )]
    UnseenOutput,
}

/// The data, as the first prompt knows it.
pub struct Subject {
    pub variable: String,
    pub format: String,
    pub chars: usize,
    pub lines: usize,
    /// What kind of value the variable holds, and the profile.
    pub description: String,
}

/// A field that the template does not know stays as it is written.
pub fn system(template: &str, subject: &Subject, question: &str) -> String {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{|\}\}|\{([a-z_]+)(:,)?\}").expect("a constant"));
    let fill = |found: &Captures<'_>| {
        let number = |number: usize| if found.get(2).is_some() { grouped(number) } else { number.to_string() };
        match found.get(1).map(|name| name.as_str()) {
            // A doubled brace stands for one.
            None => found[0][..1].to_owned(),
            Some("query") => question.to_owned(),
            Some("context_var") => subject.variable.clone(),
            Some("context_format") => subject.format.clone(),
            Some("context_size_chars") => number(subject.chars),
            Some("context_size_lines") => number(subject.lines),
            Some("context_size_tokens") => number(subject.chars / BYTES_PER_TOKEN),
            Some("context_preview") => "[OMITTED FOR CONTEXT ISOLATION]".into(),
            Some("structure_hint") => subject.description.clone(),
            Some(_) => found[0].to_owned(),
        }
    };
    FIELD.replace_all(template.trim_end(), fill).into_owned()
}

/// `turns` counts this one.
pub fn budget_left(budget: &Budget, turns: Option<usize>, is_nearly_out: bool) -> String {
    let parts = [
        turns.map(|turns| counted(turns, "turn")),
        budget.calls_left().map(|calls| counted(calls, "sub-query call")),
        budget.tokens_left().map(|tokens| counted(tokens, "token")),
        budget.seconds_left().map(|seconds| format!("{seconds:.0} s")),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    let left = if parts.is_empty() { "no limit".into() } else { parts.join(", ") };
    let warning = if is_nearly_out { " This may be your last turn: give your best final answer now." } else { "" };
    format!("[Budget left: {left}.{warning}]")
}

/// A cell's streams, each cut to what the model may see.
#[derive(Clone, serde::Serialize)]
pub struct Shown {
    pub stdout: String,
    pub stderr: String,
    pub return_value: Option<String>,
    pub variables_updated: Vec<String>,
    pub truncated: bool,
    pub execution_time_ms: f64,
    pub error: Option<String>,
    pub notices: Vec<String>,
}

impl Shown {
    pub fn of(outcome: Outcome, limit: usize) -> Self {
        let error = outcome.failure.map(|failure| Text::new(failure.to_string()));
        let streams = [Some(&outcome.stdout), Some(&outcome.stderr), outcome.value.as_ref(), error.as_ref()];
        let large_streams = streams.iter().flatten().filter(|text| text.char_count() > limit / LARGE_STREAM_PARTS);
        let share = limit / large_streams.count().max(1);
        let cut = |text: &Text| {
            if text.char_count() <= share {
                return text.as_str().to_owned();
            }
            let (head, tail) = head_and_tail(text.as_str(), share);
            let size = grouped(text.char_count());
            format!("{head}\n[… TRUNCATED from {size} characters; print less, or a part …]\n{tail}")
        };
        Self {
            truncated: streams.iter().flatten().any(|text| text.char_count() > share),
            stdout: cut(&outcome.stdout),
            stderr: cut(&outcome.stderr),
            return_value: outcome.value.as_ref().map(cut),
            error: error.as_ref().map(cut),
            variables_updated: outcome.updated,
            execution_time_ms: outcome.elapsed.as_secs_f64() * 1000.0,
            notices: outcome.notices,
        }
    }

    /// What it printed, or else its value.
    pub fn result(&self) -> Option<&str> {
        [Some(self.stdout.trim()), self.return_value.as_deref()].into_iter().flatten().find(|text| !text.is_empty())
    }

    pub fn feedback(&self, mode: OutputFeedback) -> String {
        let body = match mode {
            OutputFeedback::Full => self.in_full(),
            OutputFeedback::Metadata => self.metadata(),
        };
        // Longer than any run of backticks in the data, which so cannot close it.
        let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(SHORTEST_FENCE.max(longest_run + 1));
        format!("{fence}output\n{}{fence}", if body.is_empty() { "(no output)\n" } else { &body })
    }

    fn in_full(&self) -> String {
        let notes = self.notices.join("\n");
        let sections = [
            ("", self.stdout.as_str()),
            ("[STDERR]\n", &self.stderr),
            ("[ERROR]\n", self.error.as_deref().unwrap_or_default()),
            ("[RETURN_VALUE]\n", self.return_value.as_deref().unwrap_or_default()),
            ("[NOTE]\n", &notes),
        ];
        let filled = sections.into_iter().filter(|(_, text)| !text.is_empty());
        filled.map(|(label, text)| format!("{label}{}\n", text.trim_end_matches('\n'))).collect()
    }

    fn metadata(&self) -> String {
        let size = |text: &str| if text.is_empty() { String::new() } else { grouped(text.chars().count()) };
        let status = if self.error.is_some() { "error" } else { "ok" };
        let facts = [
            ("status", status.to_owned()),
            ("error", self.error.clone().unwrap_or_default()),
            ("stdout_chars", size(&self.stdout)),
            ("stderr_chars", size(&self.stderr)),
            ("return_value_chars", size(self.return_value.as_deref().unwrap_or_default())),
            ("variables_updated", listed(&self.variables_updated)),
            ("note", self.notices.join("\n")),
            ("execution_time_ms", format!("{:.1}", self.execution_time_ms)),
        ];
        let filled = facts.into_iter().filter(|(_, value)| !value.is_empty());
        filled.map(|(name, value)| format!("{name}: {value}\n")).collect()
    }
}
