//! Aleph: a working memory of gigabytes for language models.
//!
//! A module uses only those below it, in the order that `tests/test_layers.py` holds it to.
//! `docs/architecture.md` is the tour.

// The bindings are the only entry point. The Python tests cover them, through the wheel.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod actions;
mod analysis;
#[cfg(not(test))]
mod bindings;
mod cli;
mod config;
mod confine;
mod ingest;
mod json;
mod llm;
mod logging;
mod mcp;
mod net;
mod process;
mod remote;
mod rlm;
mod sandbox;
mod session;
mod setup;
mod store;
mod task;
mod text;
mod wording;
mod workspace;
