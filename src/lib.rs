//! Aleph: a working memory of gigabytes for language models.
//!
//! A module uses only those listed after it: `bindings`, `cli`, `setup`, `mcp`, `session`, `rlm`,
//! `sandbox`, `llm`, `remote`, `actions`, `ingest`, `text`, `workspace`, `process`, `confine`, `config`,
//! `json`, `net`, `task`, `wording`.
//! `docs/architecture.md` is the tour.

// The bindings are the only entry point. The Python tests cover them, through the wheel.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod actions;
#[cfg(not(test))]
mod bindings;
mod cli;
mod config;
mod confine;
mod ingest;
mod json;
mod llm;
mod mcp;
mod net;
mod process;
mod remote;
mod rlm;
mod sandbox;
mod session;
mod setup;
mod task;
mod text;
mod wording;
mod workspace;
