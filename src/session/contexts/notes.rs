//! What the model writes down about a context: thoughts, confidence and tasks.

use serde_json::{Map, Value};

use super::ContextError;
use crate::session::Error;
use crate::wording::{clipped, listed};

const MAX_NOTES: usize = 1000;
const MAX_NOTE_CHARS: usize = 10_000;
const MAX_TASK_ID_CHARS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum NoteError {
    #[error("A context holds 1,000 thoughts and 1,000 tasks, of 10,000 characters each. Shorten or clear them.")]
    TooMuch,
    #[error("Task {0} exists. Use action=update.")]
    TaskExists(String),
    #[error("Task {} not found. There are: {}.", clipped(.id, 60), listed_or_none(.known))]
    UnknownTask { id: String, known: Vec<String> },
}

fn listed_or_none(ids: &[String]) -> String {
    if ids.is_empty() { "none".into() } else { listed(ids) }
}

impl From<NoteError> for Error {
    fn from(error: NoteError) -> Self {
        ContextError::Note(error).into()
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Notes {
    pub thoughts: Vec<String>,
    pub confidences: Vec<f64>,
    /// Each has `id`, `description` and `status`. One from a pack may have other keys.
    pub tasks: Vec<Map<String, Value>>,
    pub last_task: usize,
}

/// A task's field as text; empty if it has none.
pub fn field(task: &Map<String, Value>, name: &str) -> String {
    match task.get(name) {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

fn check_room(count: usize, text: &str) -> Result<(), NoteError> {
    if count < MAX_NOTES && text.chars().count() <= MAX_NOTE_CHARS { Ok(()) } else { Err(NoteError::TooMuch) }
}

impl Notes {
    pub fn think(&mut self, thought: &str) -> Result<(), Error> {
        check_room(self.thoughts.len(), thought)?;
        self.thoughts.push(thought.to_owned());
        Ok(())
    }

    /// Gives the task's id.
    pub fn add_task(&mut self, id: Option<&str>, description: &str, status: &str) -> Result<String, Error> {
        check_room(self.tasks.len(), description)?;
        let id = match id {
            Some(id) if self.task_ids().any(|known| known == id) => return Err(NoteError::TaskExists(id.into()).into()),
            Some(id) => clipped(id, MAX_TASK_ID_CHARS),
            None => self.next_task_id(),
        };
        let fields = [("id", id.as_str()), ("description", description), ("status", status)];
        self.tasks.push(fields.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect());
        Ok(id)
    }

    pub fn update_task(&mut self, id: &str, description: Option<&str>, status: Option<&str>) -> Result<(), Error> {
        check_room(0, description.unwrap_or_default())?;
        let Some(index) = self.task_ids().position(|known| known == id) else {
            return Err(NoteError::UnknownTask { id: id.to_owned(), known: self.task_ids().collect() }.into());
        };
        for (name, value) in [("description", description), ("status", status)] {
            if let Some(value) = value {
                self.tasks[index].insert(name.to_owned(), value.into());
            }
        }
        Ok(())
    }

    fn task_ids(&self) -> impl Iterator<Item = String> {
        self.tasks.iter().map(|task| field(task, "id"))
    }

    fn next_task_id(&mut self) -> String {
        let numbers = self.task_ids().filter_map(|id| id.trim_start_matches('T').parse().ok());
        self.last_task = numbers.fold(self.last_task, usize::max).saturating_add(1);
        format!("T{}", self.last_task)
    }
}
