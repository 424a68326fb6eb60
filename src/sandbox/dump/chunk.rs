//! A piece of a dump, and the places that hold such pieces.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use memmap2::Mmap;
use xxhash_rust::xxh3::xxh3_128;

use crate::text::{Spool, Text};

/// A larger chunk is mapped from a file, and so takes no heap.
const MAX_HEAP_BYTES: u64 = 64 << 10;

/// Its bytes stay readable even if their file is deleted.
#[derive(Clone)]
pub struct Chunk {
    hash: u128,
    bytes: Bytes,
}

#[derive(Clone)]
enum Bytes {
    Heap(Arc<[u8]>),
    Mapped(Arc<Mmap>),
    Text(Arc<Text>),
}

/// Where the chunks go as a worker writes them.
pub trait ChunkStore {
    /// Gives the same chunk, perhaps no longer on the heap.
    fn keep(&self, chunk: Chunk) -> io::Result<Chunk>;
}

impl Chunk {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { hash: xxh3_128(&bytes), bytes: Bytes::Heap(bytes.into()) }
    }

    pub(super) fn of_text(text: Arc<Text>) -> Self {
        Self { hash: text.content_hash(), bytes: Bytes::Text(text) }
    }

    pub fn read(mut file: File) -> io::Result<Self> {
        if Self::is_small(file.metadata()?.len()) {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            return Ok(Self::new(bytes));
        }
        // SAFETY: a chunk's file is complete before it gets its name, and is never written again.
        let mapped = unsafe { Mmap::map(&file) }?;
        Ok(Self { hash: xxh3_128(&mapped), bytes: Bytes::Mapped(Arc::new(mapped)) })
    }

    pub(super) fn as_text(&self) -> Option<&Arc<Text>> {
        if let Bytes::Text(text) = &self.bytes { Some(text) } else { None }
    }

    pub fn hash(&self) -> u128 {
        self.hash
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Heap(bytes) => bytes,
            Bytes::Mapped(mapped) => mapped,
            Bytes::Text(text) => text.as_str().as_bytes(),
        }
    }

    /// Whether a chunk of this size may as well stay on the heap.
    pub fn is_small(bytes: u64) -> bool {
        bytes <= MAX_HEAP_BYTES
    }
}

/// In files without names, which go when the chunks do.
impl ChunkStore for Spool {
    fn keep(&self, chunk: Chunk) -> io::Result<Chunk> {
        if Chunk::is_small(chunk.bytes().len() as u64) {
            return Ok(chunk);
        }
        Chunk::read(self.write_file(|file| file.write(chunk.bytes()))?)
    }
}
