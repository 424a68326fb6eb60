//! A stream of bytes as a stream of strings, with CRLF turned into LF.

use std::io::Read;

use encoding_rs::{DecoderResult, Encoding};

use super::IngestError;

const CHUNK_BYTES: usize = if cfg!(test) { 7 } else { 256 << 10 };

pub struct Decoder<R> {
    source: R,
    decoder: encoding_rs::Decoder,
    raw: Vec<u8>,
    max_bytes: u64,
    bytes_in: u64,
    bytes_out: usize,
    /// A chunk's last CR is held back, because its LF may open the next.
    holds_cr: bool,
    first_replacement: Option<usize>,
    is_done: bool,
}

impl<R: Read> Decoder<R> {
    pub fn new(source: R, encoding: &'static Encoding, max_bytes: u64) -> Self {
        Self {
            source,
            decoder: encoding.new_decoder(),
            raw: Vec::with_capacity(CHUNK_BYTES),
            max_bytes,
            bytes_in: 0,
            bytes_out: 0,
            holds_cr: false,
            first_replacement: None,
            is_done: false,
        }
    }

    /// The offset in the output of the first U+FFFD that stands for bad bytes.
    pub fn first_replacement(&self) -> Option<usize> {
        self.first_replacement
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    fn next_chunk(&mut self) -> Result<String, IngestError> {
        self.raw.clear();
        self.bytes_in += self.source.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.raw)? as u64;
        if self.bytes_in > self.max_bytes {
            return Err(IngestError::TooLarge(self.max_bytes));
        }
        self.is_done = self.raw.len() < CHUNK_BYTES;

        let mut chunk = String::from(if self.holds_cr { "\r" } else { "" });
        let mut unread = &self.raw[..];
        loop {
            chunk.reserve(unread.len() + 16);
            let (result, read) = self.decoder.decode_to_string_without_replacement(unread, &mut chunk, self.is_done);
            unread = &unread[read..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    let offset = || self.bytes_out + chunk.len() - chunk.matches("\r\n").count();
                    self.first_replacement.get_or_insert_with(offset);
                    chunk.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }

        self.holds_cr = !self.is_done && chunk.ends_with('\r');
        chunk.truncate(chunk.len() - usize::from(self.holds_cr));
        let chunk = without_crlf(chunk);
        self.bytes_out += chunk.len();
        Ok(chunk)
    }
}

impl<R: Read> Iterator for Decoder<R> {
    type Item = Result<String, IngestError>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_done).then(|| self.next_chunk().inspect_err(|_| self.is_done = true))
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
