//! Compressed streams, one after another, with whatever padding or junk follows them.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use super::{FileKind, Reader};
use crate::ingest::IngestNotice;

const INPUT_BUFFER_BYTES: usize = 128 << 10;
const XZ_MEMORY_KB: u32 = 300 << 10;
/// Enough to know a codec by.
const MAGIC_BYTES: u64 = 8;
/// What tapes, editors and `echo` leave after a stream.
const PADDING: &[u8] = b"\0\n\r\t ";

/// The bytes that were read to know the codec, and then the rest.
type Input<R> = Chain<Cursor<Vec<u8>>, BufReader<R>>;

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// The header, and then a block or the end of an empty stream. `BZh` alone could be text.
pub fn starts_bzip2(head: &[u8]) -> bool {
    matches!(head, [b'B', b'Z', b'h', b'1'..=b'9', 0x31, 0x41, 0x59, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..])
}

pub fn starts_skippable_zstd_frame(head: &[u8]) -> bool {
    matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

pub struct Decompressor<R: Read> {
    /// `None` after the last stream.
    decoder: Option<Decoder<R>>,
    unpacked_bytes: u64,
    ending: Ending,
}

enum Ending {
    Clean,
    Truncated,
    Junk { bytes: u64 },
}

/// Reads one stream, and leaves the input just after it.
enum Decoder<R: Read> {
    Gzip(Box<flate2::bufread::GzDecoder<Input<R>>>),
    Bzip2(bzip2::bufread::BzDecoder<Input<R>>),
    Xz(Box<lzma_rust2::XzReader<Input<R>>>),
    Zstd(zstd::Decoder<'static, Input<R>>),
}

impl<R: Read> Decompressor<R> {
    pub fn new(codec: Codec, compressed: R) -> io::Result<Self> {
        let input = Cursor::new(Vec::new()).chain(BufReader::with_capacity(INPUT_BUFFER_BYTES, compressed));
        Ok(Self { decoder: Some(Decoder::new(codec, input)?), unpacked_bytes: 0, ending: Ending::Clean })
    }

    /// What the reader should know, once all has been read.
    pub fn notice(&self, codec: &'static str) -> Option<IngestNotice<'static>> {
        match self.ending {
            Ending::Clean => None,
            Ending::Truncated => Some(IngestNotice::StreamTruncated { codec, unpacked_bytes: self.unpacked_bytes }),
            Ending::Junk { bytes } => Some(IngestNotice::DataAfterStream { codec, bytes: bytes as usize }),
        }
    }

    fn start_next_stream(&mut self, mut input: Input<R>) -> io::Result<()> {
        skip_padding(&mut input)?;
        let mut magic = Vec::new();
        input.by_ref().take(MAGIC_BYTES).read_to_end(&mut magic)?;
        let (_, mut rest) = input.into_inner();
        if let Some(kind) = FileKind::of_content(&magic)
            && let Reader::Compressed { codec, .. } = kind.reader
        {
            self.decoder = Some(Decoder::new(codec, Cursor::new(magic).chain(rest))?);
        } else if !magic.is_empty() {
            self.ending = Ending::Junk { bytes: magic.len() as u64 + io::copy(&mut rest, &mut io::sink())? };
        }
        Ok(())
    }
}

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && !buffer.is_empty()
        {
            match decoder.read(buffer) {
                Ok(0) => {
                    if let Some(finished) = self.decoder.take() {
                        self.start_next_stream(finished.into_input())?;
                    }
                }
                Ok(read) => {
                    self.unpacked_bytes += read as u64;
                    return Ok(read);
                }
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && self.unpacked_bytes > 0 => {
                    self.ending = Ending::Truncated;
                    self.decoder = None;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(0)
    }
}

impl<R: Read> Decoder<R> {
    fn new(codec: Codec, input: Input<R>) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(Box::new(flate2::bufread::GzDecoder::new(input))),
            Codec::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(input)),
            Codec::Xz => Self::Xz(Box::new(lzma_rust2::XzReader::new_mem_limit(input, false, XZ_MEMORY_KB))),
            Codec::Zstd => Self::Zstd(zstd::Decoder::with_buffer(input)?.single_frame()),
        })
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Bzip2(decoder) => decoder.read(buffer),
            Self::Xz(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }

    fn into_input(self) -> Input<R> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.into_inner(),
        }
    }
}

fn skip_padding(input: &mut impl BufRead) -> io::Result<()> {
    loop {
        let padding = input.fill_buf()?.iter().take_while(|byte| PADDING.contains(byte)).count();
        if padding == 0 {
            return Ok(());
        }
        input.consume(padding);
    }
}
