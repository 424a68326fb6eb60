//! Aleph: a working memory of gigabytes for language models.
//!
//! A module uses only those listed after it: `bindings`, `cli`, `mcp`, `session`, `sandbox`,
//! `ingest`, `text`, `workspace`, `process`, `confine`, `config`, `task`, `wording`.
//! `docs/architecture.md` is the tour.

mod bindings;
mod cli;
mod config;
mod confine;
mod ingest;
mod mcp;
mod process;
mod sandbox;
mod session;
mod task;
mod text;
mod wording;
mod workspace;
