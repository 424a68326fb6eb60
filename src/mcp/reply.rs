//! A tool's reply, and how it is made to fit `--max-output` without losing anything.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::session::Session;
use crate::text::{Text, head_and_tail};
use crate::wording::{clipped, grouped};

/// What a notice adds besides its own characters: a line break and two brackets.
const NOTICE_FRAME_CHARS: usize = 3;
/// Notices stay whole if they take no more than the reply's size divided by this.
const NOTICE_SHARE_DIVISOR: usize = 3;
/// Aiming a little low saves rounds of shrinking.
const SHRINK_MARGIN: f64 = 0.97;

pub struct Reply {
    body: Body,
    /// They follow the body, and stay whole when it is cut.
    notices: Vec<String>,
    is_error: bool,
}

/// A reply as the client gets it.
pub struct Rendered {
    pub text: String,
    pub is_error: bool,
}

enum Body {
    Text(Arc<Text>),
    Json(Value),
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Arc::new(Text::new(text.into())))
    }

    pub fn of(text: Arc<Text>) -> Self {
        Self { body: Body::Text(text), notices: Vec::new(), is_error: false }
    }

    /// `object` must be a JSON object.
    pub fn json(object: Value) -> Self {
        Self { body: Body::Json(object), notices: Vec::new(), is_error: false }
    }

    pub fn error(error: impl Display, as_json: bool) -> Self {
        let reply = if as_json {
            Self::json(json!({"error": error.to_string()}))
        } else {
            Self::text(format!("Error: {error}"))
        };
        reply.failed_if(true)
    }

    pub fn failed_if(self, is_error: bool) -> Self {
        Self { is_error, ..self }
    }

    /// The characters of the body.
    pub fn length(&self) -> usize {
        match &self.body {
            Body::Text(text) => text.char_count(),
            Body::Json(object) => object.to_string().chars().count(),
        }
    }

    pub fn add_notice(&mut self, notice: impl Display) {
        self.notices.push(notice.to_string());
    }

    pub fn with_notices(mut self, notices: impl IntoIterator<Item = impl Display>) -> Self {
        for notice in notices {
            self.add_notice(notice);
        }
        self
    }

    /// Puts `notices` before the reply's own, which may have to be its last words.
    pub fn after_notices(mut self, notices: Vec<String>) -> Self {
        self.notices.splice(..0, notices);
        self
    }

    /// At most `--max-output` characters. What does not fit is kept as a context.
    pub fn render(self, session: &Session) -> Rendered {
        let cap = session.settings().max_output;
        let text = match self.body {
            Body::Text(text) => render_text(text, &self.notices, cap, session),
            Body::Json(mut object) => {
                if !self.notices.is_empty() {
                    object["notices"] = self.notices.into();
                }
                render_json(Arc::new(Text::new(object.to_string())), cap, session)
            }
        };
        Rendered { text, is_error: self.is_error }
    }
}

/// The characters that `notices` add to a reply, at most.
pub fn room_for(notices: &[String]) -> usize {
    notices.iter().map(|notice| notice.chars().count() + NOTICE_FRAME_CHARS).sum()
}

fn render_text(mut text: Arc<Text>, notices: &[String], cap: usize, session: &Session) -> String {
    let mut trailer: String = notices.iter().map(|notice| format!("\n[{notice}]")).collect();
    if text.is_empty() || text.as_str().ends_with('\n') {
        trailer = trailer.trim_start().to_owned();
    }
    if text.char_count() + trailer.chars().count() <= cap {
        return text.as_str().to_owned() + &trailer;
    }
    if room_for(notices) > cap / NOTICE_SHARE_DIVISOR {
        let joined = session.resources.spool().join([text.as_str(), &trailer]);
        text = joined.map_or(text, Arc::new);
        trailer.clear();
    }
    let size = grouped(text.char_count());
    let note = match session.contexts.keep_output(text.clone()) {
        Ok(id) => format!("\n[… TRUNCATED: all {size} characters are in context '{id}' …]\n"),
        Err(error) => format!("\n[… TRUNCATED from {size} characters, which could not be kept: {error} …]\n"),
    };
    let note = clipped(&note, cap / 2);
    let room = cap - note.chars().count() - trailer.chars().count();
    let (head, tail) = head_and_tail(text.as_str(), room);
    [head, &note, tail, &trailer].concat()
}

/// Cut JSON would not parse, so its ends go inside a small object.
fn render_json(text: Arc<Text>, cap: usize, session: &Session) -> String {
    if text.char_count() <= cap {
        return text.as_str().to_owned();
    }
    let id = session.contexts.keep_output(text.clone()).ok();
    let wrap = |room: usize| {
        let (head, tail) = head_and_tail(text.as_str(), room);
        json!({"truncated": true, "original_chars": text.char_count(), "context_id": id, "head": head, "tail": tail})
            .to_string()
    };
    shrink_to(cap, wrap)
}

/// The first of ever smaller renderings that has at most `cap` characters, or else the smallest.
pub fn shrink_to(cap: usize, render: impl Fn(usize) -> String) -> String {
    let mut room = cap;
    loop {
        let rendered = render(room);
        let length = rendered.chars().count();
        if length <= cap || room == 0 {
            return rendered;
        }
        let estimate = room as f64 * cap as f64 / length as f64 * SHRINK_MARGIN;
        room = (estimate as usize).min(room - 1);
    }
}
