//! The group `notes`.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{About, Answer, Call, Effect, Tool, contexts, non_empty};
use crate::mcp::error::ToolError;
use crate::mcp::notices::ToolNotice;
use crate::mcp::params::markers::{default_id, unused, yes};
use crate::mcp::reply::Reply;
use crate::session::notes::{Notes, field};
use crate::session::scheduler::{Access, Part};
use crate::wording::{clipped, counted, listed};

const SHOWN_THOUGHTS: usize = 10;
const SHOWN_THOUGHT_CHARS: usize = 500;

fn about(name: &'static str, summary: &'static str) -> About {
    About { name, summary, detail: "Notes are saved with the context.", effect: Effect::Changes }
}

#[derive(Deserialize, JsonSchema)]
pub struct Think {
    question: String,
    #[serde(rename = "context_slice")]
    #[schemars(transform = unused("Only the question is noted."))]
    _context_slice: Option<String>,
    #[serde(default = "default_id")]
    context_id: String,
}

impl Tool for Think {
    fn about() -> About {
        about("think", "Note a question that you are working on.")
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id).writes(Part::Notes.of(&self.context_id));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        call.open(&self.context_id)?.notes.lock().think(&self.question)?;
        Ok(Reply::text(format!("## Reasoning Step\n{}", self.question)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Tasks {
    #[serde(default)]
    action: TaskAction,
    task_id: Option<String>,
    description: Option<String>,
    status: Option<TaskStatus>,
    #[serde(default = "default_id")]
    context_id: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum TaskAction {
    #[default]
    List,
    Add,
    Update,
    Clear,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, derive_more::Display)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
enum TaskStatus {
    Todo,
    Done,
    Blocked,
}

impl Tool for Tasks {
    fn about() -> About {
        about("tasks", "List, add, update or clear a context's tasks.")
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id).writes(Part::Notes.of(&self.context_id));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.open(&self.context_id)?;
        let notes = &mut *context.notes.lock();
        let text = match self.action {
            TaskAction::List => self.list(call, notes),
            TaskAction::Add => self.add(notes)?,
            TaskAction::Update => self.update(notes)?,
            TaskAction::Clear => self.clear(call, notes)?,
        };
        Ok(Reply::text(text))
    }
}

impl Tasks {
    fn list(&self, call: &Call<'_>, notes: &Notes) -> String {
        if non_empty(&self.task_id).is_some() || non_empty(&self.description).is_some() || self.status.is_some() {
            call.add_notice(ToolNotice::ListChangesNoTask);
        }
        if notes.tasks.is_empty() { "No tasks tracked.".into() } else { format!("## Task List{}", task_rows(notes)) }
    }

    fn add(&self, notes: &mut Notes) -> Result<String, ToolError> {
        let description = non_empty(&self.description);
        let description = description.ok_or(ToolError::MissingForAction { name: "description", action: "add" })?;
        let status = self.status.unwrap_or(TaskStatus::Todo);
        let id = notes.add_task(non_empty(&self.task_id), description, &status.to_string())?;
        Ok(format!("Task {id} added."))
    }

    fn update(&self, notes: &mut Notes) -> Result<String, ToolError> {
        let id = non_empty(&self.task_id).ok_or(ToolError::MissingForAction { name: "task_id", action: "update" })?;
        let status = self.status.map(|status| status.to_string());
        notes.update_task(id, non_empty(&self.description), status.as_deref())?;
        Ok(format!("Task {id} updated."))
    }

    fn clear(&self, call: &Call<'_>, notes: &mut Notes) -> Result<String, ToolError> {
        const INSTEAD: &str = "clear removes every task.";
        if non_empty(&self.task_id).is_some() {
            return Err(ToolError::ClearWithTaskId);
        }
        if non_empty(&self.description).is_some() {
            call.add_no_effect("description", INSTEAD);
        }
        if self.status.is_some() {
            call.add_no_effect("status", INSTEAD);
        }
        notes.tasks.clear();
        notes.last_task = 0;
        Ok("All tasks cleared.".into())
    }
}

fn task_rows(notes: &Notes) -> String {
    let row = |task| format!("\n- {} ({}): {}", field(task, "id"), field(task, "status"), field(task, "description"));
    notes.tasks.iter().map(row).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct EvaluateProgress {
    current_understanding: String,
    #[serde(default)]
    remaining_questions: Vec<String>,
    #[serde(default = "even_odds")]
    confidence_score: f64,
    #[serde(default = "default_id")]
    context_id: String,
}

fn even_odds() -> f64 {
    0.5
}

impl Tool for EvaluateProgress {
    fn about() -> About {
        about("evaluate_progress", "Note what you know so far, what is open, and how sure you are.")
    }

    fn declare(&self, access: &mut Access) {
        access.opens(&self.context_id).writes(Part::Notes.of(&self.context_id));
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let confidence = self.confidence_score;
        if !(0.0..=1.0).contains(&confidence) {
            return Err(ToolError::ConfidenceOutOfRange);
        }
        let mut text = self.current_understanding.clone();
        for question in &self.remaining_questions {
            let _ = write!(text, "\nOpen: {question}");
        }
        let context = call.open(&self.context_id)?;
        let mut notes = context.notes.lock();
        notes.think(&text)?;
        notes.confidences.push(confidence);
        Ok(Reply::text(format!("## Progress Evaluation\n{text}\nConfidence: {confidence:.2}")))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SummarizeSoFar {
    #[serde(default = "yes")]
    include_evidence: bool,
    #[serde(default = "yes")]
    include_variables: bool,
    /// Then forget the notes
    #[serde(default)]
    clear_history: bool,
    #[serde(default = "default_id")]
    context_id: String,
}

impl Tool for SummarizeSoFar {
    fn about() -> About {
        about("summarize_so_far", "Show a context's notes, tasks and variables.")
    }

    fn declare(&self, access: &mut Access) {
        let id = &self.context_id;
        access.opens(id).writes(Part::Notes.of(id)).reads(Part::CallCount.of(id));
        if self.include_evidence {
            access.reads(Part::Evidence.of(id));
        }
        if self.include_variables {
            access.reads(Part::Variables.of(id));
        }
    }

    fn answer(&self, call: &Call<'_>) -> Answer {
        let context = call.open(&self.context_id)?;
        let mut text = format!("## Summary So Far\n{}; {}", contexts::row(&context), counted(context.calls(), "call"));
        if self.include_evidence {
            let _ = write!(text, "\nEvidence: {}", counted(context.evidence.lock().items().len(), "item"));
        }
        let variables = context.sandbox.variables();
        if self.include_variables && !variables.is_empty() {
            let _ = write!(text, "\nVariables: {}", listed(&variables));
        }
        let mut notes = context.notes.lock();
        if !notes.tasks.is_empty() {
            let _ = write!(text, "\nTasks:{}", task_rows(&notes));
        }
        write_latest_thoughts(&notes.thoughts, &mut text);
        if self.clear_history {
            notes.thoughts.clear();
            notes.confidences.clear();
        }
        Ok(Reply::text(text))
    }
}

fn write_latest_thoughts(thoughts: &[String], text: &mut String) {
    if thoughts.is_empty() {
        return;
    }
    let latest = &thoughts[thoughts.len().saturating_sub(SHOWN_THOUGHTS)..];
    let _ = write!(text, "\nNotes, the latest {} of {}:", latest.len(), thoughts.len());
    for thought in latest {
        let _ = write!(text, "\n- {}", clipped(thought, SHOWN_THOUGHT_CHARS));
    }
}
