//! The conversation, kept within the model's window.

use std::collections::VecDeque;

use crate::llm::Message;
use crate::text::head_and_tail;
use crate::wording::{clipped, counted, listed};

/// In bytes: about 30,000 tokens. Every turn pays for all of it.
const MOST_ROOM: usize = 120_000;
/// At four bytes to a token, this leaves half of the window for the reply, and for text that packs badly.
const ROOM_PER_WINDOW_TOKEN: usize = 2;
/// The opening, the latest reply and its feedback are never dropped.
const FEWEST_MESSAGES: usize = 3;
const DIGEST_CHARS_PER_MESSAGE: usize = 200;
/// The digest may fill one in this many parts of the room.
const DIGEST_PARTS: usize = 8;
/// When shrinking, feedback that is over one in this many parts of the conversation is cut to a third.
const LARGE_FEEDBACK_PARTS: usize = 4;
/// Shrinking by no more than one in this many parts is not worth another try.
const WORTHWHILE_PARTS: usize = 20;

#[derive(Default)]
pub struct History {
    system: String,
    /// What the data is.
    briefing: String,
    question: String,
    /// From the user and the model in turn; the first and the last are the user's.
    messages: VecDeque<Message>,
    /// A line for each turn that was dropped, or for as many of the latest as fit.
    digest: VecDeque<String>,
    dropped: usize,
    room: Option<usize>,
    /// The model's last words, which no message of the user's has followed yet.
    closing: Option<String>,
}

impl History {
    /// Starts the conversation, or goes on with a follow-up question.
    pub fn ask(&mut self, system: String, briefing: String, question: &str, window_tokens: Option<usize>) {
        self.system = system;
        self.briefing = briefing;
        self.question = format!("Question: {question}");
        if self.room.is_none() {
            self.room = window_tokens.map(|tokens| tokens.saturating_mul(ROOM_PER_WINDOW_TOKEN));
        }
        if self.messages.is_empty() {
            self.messages.push_back(Message::new("user", format!("{}\n\n{}", self.briefing, self.question)));
        } else {
            let closing = self.closing.take().unwrap_or("(stopped without an answer)".into());
            self.add(&closing, self.question.clone());
        }
    }

    pub fn add(&mut self, reply: &str, feedback: String) {
        // Providers refuse an empty message.
        let reply = if reply.trim().is_empty() { "(no reply)" } else { reply };
        self.messages.extend([Message::new("assistant", reply), Message::new("user", feedback)]);
    }

    pub fn close(&mut self, reply: &str) {
        self.closing = Some(reply.to_owned());
    }

    pub fn append(&mut self, line: &str) {
        if let Some(last) = self.messages.back_mut() {
            last.content += "\n\n";
            last.content += line;
        }
    }

    pub fn room(&self) -> usize {
        self.room.unwrap_or(MOST_ROOM).min(MOST_ROOM)
    }

    fn len(&self) -> usize {
        self.system.len() + self.messages.iter().map(|message| message.content.len()).sum::<usize>()
    }

    /// After the provider has refused the conversation for its length. False if it cannot shrink.
    pub fn shrink(&mut self, variables: &[String]) -> bool {
        let before = self.len();
        self.room = Some(before / 2);
        self.compact(variables);
        if self.messages.len() > 1
            && let Some(feedback) = self.messages.back_mut()
            && feedback.content.len() > before / LARGE_FEEDBACK_PARTS
        {
            let (head, tail) = head_and_tail(&feedback.content, feedback.content.chars().count() / 3);
            feedback.content = format!("{head}\n[… TRUNCATED to fit your window …]\n{tail}");
        }
        self.len() < before - before / WORTHWHILE_PARTS
    }

    /// Drops half at a time, so that a provider's prompt cache stays useful in between.
    pub fn compact(&mut self, variables: &[String]) {
        if self.len() <= self.room() || self.messages.len() <= FEWEST_MESSAGES {
            return;
        }
        // The opening is written anew below.
        self.messages.pop_front();
        while self.len() > self.room() / 2 && self.messages.len() >= FEWEST_MESSAGES {
            self.digest_oldest_turn();
        }
        while self.digest.iter().map(String::len).sum::<usize>() > self.room() / DIGEST_PARTS {
            self.digest.pop_front();
        }
        self.messages.push_front(Message::new("user", self.opening_with_digest(variables)));
    }

    fn digest_oldest_turn(&mut self) {
        let reply = self.pop_as_one_line();
        let feedback = self.pop_as_one_line();
        self.digest.push_back(format!("- {reply} => {feedback}\n"));
        self.dropped += 1;
    }

    fn pop_as_one_line(&mut self) -> String {
        let content = self.messages.pop_front().map(|message| message.content).unwrap_or_default();
        let words: Vec<&str> = content.split_whitespace().collect();
        clipped(&words.join(" "), DIGEST_CHARS_PER_MESSAGE)
    }

    fn opening_with_digest(&self, variables: &[String]) -> String {
        let dropped = counted(self.dropped, "earlier turn");
        let digest: String = self.digest.iter().map(String::as_str).collect();
        let variables = if variables.is_empty() { "none".into() } else { listed(variables) };
        format!(
            "{}\n\n[{dropped} were compacted to save room. Your variables are intact: {variables}.]\n{digest}\n{}",
            self.briefing, self.question
        )
    }

    /// Whether the model has been shown each of these lines.
    pub fn has_shown(&self, lines: &str) -> bool {
        let told = || self.messages.iter().filter(|message| message.role == "user");
        lines.lines().all(|line| told().any(|message| message.content.contains(line.trim())))
    }

    pub fn last(&self) -> &str {
        self.messages.back().map_or("", |message| &message.content)
    }

    pub fn conversation(&self) -> Vec<Message> {
        [Message::new("system", &self.system)].into_iter().chain(self.messages.iter().cloned()).collect()
    }
}
