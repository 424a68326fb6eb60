//! Setting up MCP clients, and finding out why one does not work.
//!
//! [`CLIENTS`] has a [`Client`] for each program that Aleph knows, and [`Places`] finds its files. A [`Setup`] writes
//! or removes one client's entry, which is made of a [`Launcher`] and the [`ServerFlags`]. The [`doctor`] reads the
//! entries back and tries them.

mod arguments;
mod clients;
pub mod doctor;
mod entry;
mod error;
mod files;
mod install;
mod notices;
mod places;
mod syntax;

pub use arguments::{Profile, ServerFlags};
pub use clients::{CLIENTS, Client};
pub use entry::Launcher;
pub use error::SetupError;
pub use install::{Report, Setup};
pub use places::Places;

pub const SKILL: &str = include_str!("../../docs/prompts/aleph.md");
