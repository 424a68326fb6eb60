//! How a cell reaches the layers above the sandbox: it makes a [`HostCall`], and a [`Host`] answers.

use std::sync::Arc;

use serde_json::Value;

use super::Clock;
use super::protocol::{Attachment, Call};
use crate::text::Text;

/// It is raised in the cell, with its message.
pub type HostError = Box<dyn std::error::Error>;

pub trait Host {
    fn answer(&mut self, call: HostCall<'_>) -> Result<(Value, Attachment), HostError>;
}

pub struct HostCall<'a> {
    pub call: Call,
    pub argument: Arc<Text>,
    /// The context's text, if this cell has changed it.
    pub rebound: Option<&'a Arc<Text>>,
    /// The cell is cancelled or out of time.
    pub should_stop: &'a dyn Fn() -> bool,
    pub is_cancelled: &'a dyn Fn() -> bool,
    /// The cell's clock. The host gives back the time that it waits for a model or in a queue.
    pub clock: &'a Clock,
}

/// For actions that run no user code.
pub struct NoHost;

#[derive(Debug, thiserror::Error)]
#[error("this worker cannot call the host")]
struct UnexpectedCall;

impl Host for NoHost {
    fn answer(&mut self, _: HostCall<'_>) -> Result<(Value, Attachment), HostError> {
        Err(UnexpectedCall.into())
    }
}
