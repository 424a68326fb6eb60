//! What a worker's context variable is made from: a [`Binding`] is a text, and its [`Shape`] says how cells see it.

use std::fmt;
use std::sync::{Arc, Weak};

use super::protocol::{self, Attachment, Request, ShapeForm};
use super::worker::Worker;
use crate::text::Text;

pub struct Binding<'a> {
    pub text: Arc<Text>,
    pub name: &'a str,
    pub is_table: bool,
    pub shape: &'a Shape,
}

/// What the context variable holds. Helpers read the text, whatever it is.
#[derive(Clone, Default)]
pub enum Shape {
    #[default]
    Text,
    Json,
    JsonLines,
    /// A value from the embedding program. The pickle is a function that makes it from the text.
    Object {
        description: String,
        pickle: Arc<[u8]>,
    },
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = match self {
            Self::Text => return out.write_str("a str"),
            Self::Json => "parsed JSON",
            Self::JsonLines => "a list of parsed JSON lines",
            Self::Object { description, .. } => description,
        };
        write!(out, "{value}. Helpers read it as text")
    }
}

impl Binding<'_> {
    /// Sends the text, unless the worker has it.
    pub(super) fn apply_to(&self, worker: &mut Worker) {
        let text = Arc::downgrade(&self.text);
        if Weak::ptr_eq(&worker.bound, &text) {
            return;
        }
        // If one of these fails, so does the next request, which reports it.
        let send = |request, attachment| drop(protocol::send_request(&worker.channel, &request, &attachment));
        send(Request::Bind { name: self.name, is_table: self.is_table }, Attachment::Text(self.text.clone()));
        match self.shape {
            Shape::Text => {}
            Shape::Json => send(Request::Shape { form: ShapeForm::Json }, Attachment::None),
            Shape::JsonLines => send(Request::Shape { form: ShapeForm::Jsonl }, Attachment::None),
            Shape::Object { pickle, .. } => {
                send(Request::Shape { form: ShapeForm::Pickle }, Attachment::Bytes(pickle.to_vec()))
            }
        }
        worker.bound = text;
    }
}
