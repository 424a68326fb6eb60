//! A function of the embedding program as a backend.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Refusal;
use super::backend::{Backend, Completion, Fault, FaultKind, Prompt};
use crate::config::values::Backend as Choice;

/// The prompt, the slice and the model in; the answer out. It may block, and runs on many threads.
pub type Function = Arc<dyn Fn(&str, Option<&str>, Option<&str>) -> Result<String, String> + Send + Sync>;

pub struct FunctionBackend(pub Function);

impl Backend for FunctionBackend {
    fn kind(&self) -> Choice {
        Choice::Api
    }

    fn destination(&self, model: Option<&str>) -> Result<String, Refusal> {
        Ok(format!("the injected function{}", model.map_or(String::new(), |model| format!(", model {model}"))))
    }

    fn max_message_bytes(&self) -> usize {
        usize::MAX
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        let (function, task) = (self.0.clone(), prompt.task.to_owned());
        let [slice, model] = [prompt.slice, prompt.model].map(|part| part.map(str::to_owned));
        Box::pin(async move {
            let answer = tokio::task::spawn_blocking(move || function(&task, slice.as_deref(), model.as_deref())).await;
            let answer = answer.unwrap_or_else(|panic| Err(panic.to_string()));
            answer.map(|text| Completion { text, usage: None }).map_err(|error| Fault::new(FaultKind::Final, error))
        })
    }
}
