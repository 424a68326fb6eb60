//! What is learned from logs. [`templates`] groups lines by their kind.

pub mod templates;
