//! The members of an archive, joined like a folder. Their names are only labels: nothing is written under them.

use std::collections::HashSet;

use super::ingester::{Ingester, Stream};
use super::{FileFault, IngestError, Ingested, Report};
use crate::config::values::Format;
use crate::text::Builder;

/// An archive's reader adds each member, and then calls `finish`.
pub struct Members<'a> {
    pub report: Report,
    ingester: &'a Ingester<'a>,
    depth: usize,
    builder: Builder,
    names: HashSet<String>,
}

impl<'a> Members<'a> {
    pub fn new(ingester: &'a Ingester<'a>, depth: usize) -> Self {
        Self { report: Report::default(), ingester, depth, builder: ingester.spool.builder(), names: HashSet::new() }
    }

    pub fn add(&mut self, name: &str, stream: Stream<'_>, size: u64) -> Result<(), IngestError> {
        let name = plain_name(name);
        if is_hidden(&name) {
            self.report.hidden += 1;
            self.report.hidden_names.push(name);
            return Ok(());
        }
        let ingested = self.ingester.member(&name, stream, size, self.depth);
        let label = unique_name(&mut self.names, &name, self.builder.files() + 1);
        if let Some((text, format)) = self.report.admit(&label, ingested)? {
            self.ingester.push(&mut self.builder, &label, &text, format)?;
        }
        if self.ingester.task.is_cancelled() {
            return Err(IngestError::Cancelled);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Ingested, IngestError> {
        if self.builder.files() == 0 {
            return Err(FileFault::NoText(Box::new(self.report)).into());
        }
        Ok(Ingested { text: self.builder.finish()?, replaced: None, format: Format::Mixed, report: self.report })
    }
}

/// A relative path without `.`, `..` and control characters.
fn plain_name(name: &str) -> String {
    let parts: Vec<&str> = name.split('/').filter(|part| !["", ".", ".."].contains(part)).collect();
    parts.join("/").replace(char::is_control, "\u{fffd}")
}

fn is_hidden(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('.') || part == "__MACOSX")
}

/// An archive can hold two versions of a file. The later one gets a number: its `position`, if that is free.
pub fn unique_name(taken: &mut HashSet<String>, name: &str, position: usize) -> String {
    let mut unique = name.to_owned();
    let mut number = position;
    while !taken.insert(unique.clone()) {
        unique = format!("{name} ({number})");
        number += 1;
    }
    unique
}
