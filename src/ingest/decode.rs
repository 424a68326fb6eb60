//! A stream of bytes as a stream of strings, with CRLF turned into LF and escape sequences dropped.

use std::io::{self, Read};

use encoding_rs::{CoderResult, DecoderResult, Encoding};

use super::escapes::{self, ESC};
use super::readers::FileKind;
use super::{Escapes, IngestError, Options};

/// Tiny in tests, so that they meet every kind of edge between chunks.
const CHUNK_BYTES: usize = if cfg!(test) { 7 } else { 256 << 10 };
/// Whether a file is binary is judged by this much of its start.
const JUDGED_BYTES: usize = 8 << 10;
/// Room in the output for a character that began in the chunk before.
const SPARE_BYTES: usize = 16;

/// An iterator over the decoded chunks.
pub struct Decoder<R> {
    source: R,
    decoder: encoding_rs::Decoder,
    raw: Vec<u8>,
    max_bytes: u64,
    bytes_in: u64,
    bytes_out: usize,
    /// The end of the last chunk, if the next may complete it: a CR, or part of an escape sequence.
    held: String,
    escapes: Escapes,
    has_dropped_escapes: bool,
    first_replacement: Option<usize>,
    /// Until the first chunk has passed.
    refuses_binary: bool,
    is_done: bool,
}

impl<R: Read> Decoder<R> {
    /// `length` is the expected size of a small source, which then gets a small buffer.
    pub fn new(source: R, options: &Options<'_>, escapes: Escapes, length: Option<usize>) -> Result<Self, IngestError> {
        let buffer_bytes = match length {
            // One byte more shows the end in the first chunk.
            Some(length) => CHUNK_BYTES.min(JUDGED_BYTES.max(length + 1)),
            None => CHUNK_BYTES,
        };
        Ok(Self {
            source,
            decoder: options.encoding()?.new_decoder(),
            raw: vec![0; buffer_bytes],
            max_bytes: options.max_bytes,
            bytes_in: 0,
            bytes_out: 0,
            held: String::new(),
            escapes,
            has_dropped_escapes: false,
            first_replacement: None,
            refuses_binary: !options.is_verbatim(),
            is_done: false,
        })
    }

    /// The offset in the output of the first U+FFFD that stands for bad bytes.
    pub fn first_replacement(&self) -> Option<usize> {
        self.first_replacement
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn has_dropped_escapes(&self) -> bool {
        self.has_dropped_escapes
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// Fills the buffer unless the source ends first. `read_to_end` would take many small reads.
    fn fill(&mut self) -> io::Result<usize> {
        let mut length = 0;
        while length < self.raw.len() {
            match self.source.read(&mut self.raw[length..]) {
                Ok(0) => break,
                Ok(read) => length += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(length)
    }

    fn decode(&mut self, mut raw: &[u8], chunk: &mut String, is_last: bool) {
        // Stopping at a bad byte tells where it is, but is slow, so it is done only for the first.
        while self.first_replacement.is_none() {
            chunk.reserve(raw.len() + SPARE_BYTES);
            let (result, read) = self.decoder.decode_to_string_without_replacement(raw, chunk, is_last);
            raw = &raw[read..];
            match result {
                DecoderResult::InputEmpty => return,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    self.first_replacement = Some(self.bytes_out + self.cleaned_length(chunk));
                    chunk.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }
        loop {
            chunk.reserve(raw.len() + SPARE_BYTES);
            let (result, read, _) = self.decoder.decode_to_string(raw, chunk, is_last);
            raw = &raw[read..];
            if result == CoderResult::InputEmpty {
                return;
            }
        }
    }

    fn cleaned_length(&self, chunk: &str) -> usize {
        let kept = match self.escapes {
            Escapes::Drop => escapes::strip(chunk).0,
            Escapes::Keep => chunk.to_owned(),
        };
        without_crlf(kept).len()
    }

    fn next_chunk(&mut self) -> Result<String, IngestError> {
        let length = self.fill()?;
        self.bytes_in += length as u64;
        if self.bytes_in > self.max_bytes {
            return Err(IngestError::TooLarge(self.max_bytes));
        }
        self.is_done = length < self.raw.len();

        let mut chunk = std::mem::take(&mut self.held);
        let raw = std::mem::take(&mut self.raw);
        let mut rest = &raw[..length];
        chunk.reserve(length + SPARE_BYTES);
        // The start is judged first, so that the rest of a binary file is never decoded.
        if std::mem::take(&mut self.refuses_binary) {
            let start = &rest[..length.min(JUDGED_BYTES)];
            refuse_packed(start)?;
            self.decode(start, &mut chunk, false);
            refuse_binary(&chunk)?;
            rest = &rest[start.len()..];
        }
        self.decode(rest, &mut chunk, self.is_done);
        self.raw = raw;

        // Most chunks have neither, which one scan shows.
        if memchr::memchr2(b'\r', ESC, chunk.as_bytes()).is_some() {
            chunk = self.cleaned(chunk);
        }
        self.bytes_out += chunk.len();
        Ok(chunk)
    }

    fn cleaned(&mut self, mut chunk: String) -> String {
        if self.escapes == Escapes::Drop && memchr::memchr(ESC, chunk.as_bytes()).is_some() {
            let (mut kept, unfinished) = escapes::strip(&chunk);
            self.has_dropped_escapes |= kept.len() + unfinished.len() < chunk.len();
            if self.is_done {
                kept.push_str(unfinished);
            } else {
                self.held.push_str(unfinished);
            }
            chunk = kept;
        }
        if !self.is_done && chunk.ends_with('\r') {
            chunk.pop();
            self.held.insert(0, '\r');
        }
        without_crlf(chunk)
    }
}

impl<R: Read> Iterator for Decoder<R> {
    type Item = Result<String, IngestError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let chunk = self.next_chunk();
        self.is_done |= chunk.is_err();
        Some(chunk)
    }
}

/// Unlike `str::replace`, this copies nothing when there is no CRLF.
fn without_crlf(chunk: String) -> String {
    let mut kept = String::new();
    let mut start = 0;
    for cr in memchr::memmem::find_iter(chunk.as_bytes(), b"\r\n") {
        kept.reserve(chunk.len() - start);
        kept.push_str(&chunk[start..cr]);
        start = cr + 1;
    }
    if start == 0 { chunk } else { kept + &chunk[start..] }
}

fn refuse_packed(start: &[u8]) -> Result<(), IngestError> {
    match FileKind::of_content(start) {
        Some(kind) => Err(IngestError::Packed(kind.description())),
        None => Ok(()),
    }
}

fn refuse_binary(start: &str) -> Result<(), IngestError> {
    if memchr::memchr(0, start.as_bytes()).is_some() {
        return Err(IngestError::NotText(
            "a binary file (it holds NUL bytes; for UTF-16 without a byte order mark, pass encoding=\"utf-16le\")",
        ));
    }
    Ok(())
}
