//! A function of the embedding program as a backend.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::backend::{Backend, Completion, Message, Prompt};
use super::fault::{Cause, Fault};
use super::refusal::{ForeignError, Refusal};
use crate::config::values::Backend as Choice;

/// It may block, and runs on many threads.
pub type Function = Arc<dyn Fn(&Request) -> Result<Completion, ForeignError> + Send + Sync>;

/// A `Prompt` that can go to another thread.
#[derive(serde::Serialize)]
pub struct Request {
    task: String,
    slice: Option<String>,
    conversation: Vec<Message>,
    model: Option<String>,
    temperature: Option<f64>,
    max_tokens: Option<usize>,
}

pub struct FunctionBackend(pub Function);

impl Backend for FunctionBackend {
    fn kind(&self) -> Choice {
        Choice::Api
    }

    fn destination(&self, model: Option<&str>) -> Result<String, Refusal> {
        Ok(match model {
            Some(model) => format!("the injected function, model {model}"),
            None => "the injected function".into(),
        })
    }

    fn max_message_bytes(&self) -> usize {
        usize::MAX
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt<'a>) -> BoxFuture<'a, Result<Completion, Fault>> {
        let function = self.0.clone();
        let request = Request {
            task: prompt.task.to_owned(),
            slice: prompt.slice.map(str::to_owned),
            conversation: prompt.conversation.to_vec(),
            model: prompt.model.map(str::to_owned),
            temperature: prompt.temperature,
            max_tokens: prompt.max_tokens,
        };
        Box::pin(async move {
            let joined = tokio::task::spawn_blocking(move || function(&request)).await;
            let completed = joined.unwrap_or_else(|panic| Err(panic.into()));
            Ok(completed.map_err(Cause::Function)?)
        })
    }
}
