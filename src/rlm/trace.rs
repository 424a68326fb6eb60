//! The record of a run: a tree of spans, each written when it ends.
//!
//! A [`Trace`] hands out an [`Open`] span, which becomes a [`Span`] when it is closed with its [`Step`].

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::prompt::Shown;
use super::{Response, trajectory};
use crate::llm::Reading;

type Listener = Box<dyn Fn(&Span) + Send + Sync>;

pub struct Trace {
    started: Instant,
    started_at: Timestamp,
    next_id: AtomicUsize,
    spans: Mutex<Vec<Span>>,
    listener: Listener,
}

/// A span that has begun.
#[derive(Clone, Copy, Serialize)]
pub struct Open {
    pub id: usize,
    pub parent: Option<usize>,
    pub depth: usize,
    /// In seconds from the start of the trace.
    pub start: f64,
}

/// The figures of a run or a cell include those of the spans under it.
#[derive(Clone, Serialize)]
pub struct Span {
    #[serde(flatten)]
    pub place: Open,
    pub end: f64,
    pub timestamp: String,
    pub calls: usize,
    pub input_tokens: usize,
    pub output_tokens: usize,
    pub cost_usd: Option<f64>,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    Run {
        question: String,
        context: String,
        response: Response,
    },
    /// `prompt` is the last message.
    Turn {
        number: usize,
        prompt: String,
        reply: String,
        action: ActionType,
        error: Option<String>,
    },
    Cell {
        code: String,
        result: Shown,
    },
    /// The first answers, or the errors in their place.
    SubQueries {
        prompt: String,
        model: String,
        count: usize,
        failed: usize,
        cached: usize,
        answers: Vec<String>,
    },
}

/// The values of `aleph.types.ActionType`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionType {
    Code,
    Tool,
    Final,
    FinalVar,
    Continue,
}

impl Default for Trace {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Trace {
    pub fn new(listener: impl Fn(&Span) + Send + Sync + 'static) -> Self {
        Self {
            started: Instant::now(),
            started_at: Timestamp::now(),
            next_id: 1.into(),
            spans: Mutex::default(),
            listener: Box::new(listener),
        }
    }

    pub fn next_id(&self) -> usize {
        self.next_id.load(Ordering::Relaxed)
    }

    pub fn open(&self, parent: Option<usize>, depth: usize) -> Open {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        Open { id, parent, depth, start: self.started.elapsed().as_secs_f64() }
    }

    pub fn close(&self, place: Open, step: Step, used: &Reading) {
        let span = Span {
            place,
            end: self.started.elapsed().as_secs_f64(),
            timestamp: format!("{:.6}", self.started_at + Duration::from_secs_f64(place.start)),
            calls: used.calls,
            input_tokens: used.usage.input_tokens,
            output_tokens: used.usage.output_tokens,
            cost_usd: used.usage.cost_usd,
            step,
        };
        let mut spans = self.spans.lock();
        (self.listener)(&span);
        spans.push(span);
    }

    /// One page that needs no other file. All text from the run is data in it, never markup.
    pub fn page(&self) -> String {
        let spans = json!(*self.spans.lock()).to_string().replace('<', "\\u003c");
        include_str!("trace.html").replacen("SPANS", &spans, 1)
    }

    /// The steps from span `first` on, as the Python API lists them.
    pub fn trajectory(&self, first: usize) -> Vec<Value> {
        trajectory::steps(self.spans.lock().iter().filter(|span| span.place.id >= first))
    }
}
