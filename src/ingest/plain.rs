//! Reading plain text: bytes in some encoding become a `Text` whose lines end in LF.

use std::io::{self, Read};
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use super::decode::Decoder;
use super::{Escapes, IngestError, Ingested, Options, Report};
use crate::config::values::Format;
use crate::task::Task;
use crate::text::{Builder, Spool, Text};

/// How far decoding may run ahead of writing.
const MAX_WAITING_CHUNKS: usize = 4;

pub fn read(source: impl Read, options: &Options<'_>, spool: &Spool, task: &Task) -> Result<Ingested, IngestError> {
    read_large(source, options, options.escapes(), spool, task)
}

/// `read` for what a program printed: binary data is accepted, and escape sequences are dropped.
pub fn read_output(source: impl Read, max_bytes: u64, spool: &Spool, task: &Task) -> Result<Ingested, IngestError> {
    let options = Options { encoding: None, format: Format::Text, max_bytes, expected_bytes: None };
    read_large(source, &options, Escapes::Drop, spool, task)
}

/// `read`, into the spool.
pub fn read_large(
    source: impl Read,
    options: &Options<'_>,
    escapes: Escapes,
    spool: &Spool,
    task: &Task,
) -> Result<Ingested, IngestError> {
    options.check_size()?;
    let mut decoder = Decoder::new(source, options, escapes, None)?;
    let mut builder = spool.builder();
    if let Some(first) = decoder.next() {
        stop_if_cancelled(task)?;
        builder.push(&first?)?;
    }
    // Most outputs of commands are one chunk, which is not worth a thread.
    if !decoder.is_done() {
        builder = decode_while_writing(&mut decoder, builder, task)?;
    }
    let mut text = builder.finish()?;
    if ends_lines_in_cr(&text) {
        let pieces = text.as_str().split('\r').flat_map(|line| ["\n", line]);
        text = spool.join(pieces.skip(1))?;
    }
    Ok(ingested(text, &decoder))
}

/// This thread reads and decodes while another indexes and writes.
fn decode_while_writing(
    decoder: &mut Decoder<impl Read>,
    builder: Builder,
    task: &Task,
) -> Result<Builder, IngestError> {
    thread::scope(|scope| {
        let (sender, chunks) = sync_channel(MAX_WAITING_CHUNKS);
        let writer = thread::Builder::new().spawn_scoped(scope, || write_chunks(chunks, builder))?;
        for chunk in decoder {
            stop_if_cancelled(task)?;
            // The writer has failed, and its result says why.
            if sender.send(chunk?).is_err() {
                break;
            }
        }
        drop(sender);
        Ok(writer.join().unwrap_or_else(|panic| resume_unwind(panic))?)
    })
}

fn write_chunks(chunks: Receiver<String>, mut builder: Builder) -> io::Result<Builder> {
    for chunk in chunks {
        builder.push(&chunk)?;
    }
    Ok(builder)
}

fn stop_if_cancelled(task: &Task) -> Result<(), IngestError> {
    if task.is_cancelled() { Err(IngestError::Cancelled) } else { Ok(()) }
}

/// `read`, on this thread alone and into memory, for one of many small files.
pub fn read_small(
    source: impl Read,
    length: usize,
    options: &Options<'_>,
    escapes: Escapes,
) -> Result<Ingested, IngestError> {
    let mut decoder = Decoder::new(source, options, escapes, Some(length))?;
    let mut content = decoder.next().transpose()?.unwrap_or_default();
    for chunk in decoder.by_ref() {
        content.push_str(&chunk?);
    }
    let mut text = Text::new(content);
    if ends_lines_in_cr(&text) {
        text = Text::new(text.as_str().replace('\r', "\n"));
    }
    Ok(ingested(text, &decoder))
}

fn ends_lines_in_cr(text: &Text) -> bool {
    text.line_count() == 1 && !text.as_str().ends_with('\n') && text.as_str().contains('\r')
}

fn ingested(text: Text, decoder: &Decoder<impl Read>) -> Ingested {
    let replaced = decoder.first_replacement().map(|byte| (text.line_at(byte), decoder.encoding().name()));
    let report = Report { has_dropped_escapes: decoder.has_dropped_escapes(), ..Report::default() };
    Ingested { text, replaced, format: Format::Text, report }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ingest::escapes;

    fn ingest(bytes: &[u8]) -> Ingested {
        let options = Options { encoding: None, format: Format::Auto, max_bytes: 1 << 20, expected_bytes: None };
        let scratch = tempfile::tempdir().unwrap();
        read(bytes, &options, &Spool([scratch.path().to_owned()].into()), &Task::default()).unwrap()
    }

    proptest! {
        #[test]
        fn chunk_edges_change_nothing(content in "[aé😀\r\n]{0,60}", is_utf16: bool) {
            let utf16 = format!("\u{feff}{content}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
            let ingested = ingest(if is_utf16 { &utf16 } else { content.as_bytes() });
            let line_end = if content.contains('\n') { "\r\n" } else { "\r" };
            prop_assert_eq!(ingested.text.as_str(), content.replace(line_end, "\n"));
            prop_assert!(ingested.replaced.is_none());
        }

        #[test]
        fn chunk_edges_split_no_escape_sequence(content in "([aé\r\n\x1b\\[\\]m1\x07]|\x1b\\[1;31m){0,40}\n") {
            let (whole, _) = escapes::strip(&content);
            let ingested = ingest(content.as_bytes());
            prop_assert_eq!(ingested.text.as_str(), whole.replace("\r\n", "\n"));
            prop_assert_eq!(ingested.report.has_dropped_escapes, whole != content);
        }

        #[test]
        fn the_first_bad_line_is_named(before in "[a\u{fffd}]{0,5}(\r\n(\x1b\\[31m)?[a\u{fffd}]{0,5}){0,9}") {
            let ingested = ingest(&[before.as_bytes(), b"\xff\r\n\xff"].concat());
            prop_assert_eq!(ingested.replaced, Some((before.matches('\n').count(), "UTF-8")));
        }
    }
}
