//! What names an entry: the content, the kind of derivation, its version and its options.

use std::fmt;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// Every kind of derived data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derivation {
    /// A document's text, pages and headings.
    Extraction,
    /// The index of ranked search.
    Postings,
    /// The filter that says where a quote can be.
    QuoteFilter,
}

impl Derivation {
    /// Raise the number whenever the same input gives other bytes, or entries from before would be trusted.
    fn name_and_version(self) -> &'static str {
        match self {
            Self::Extraction => "extraction 1",
            Self::Postings => "postings 1",
            Self::QuoteFilter => "quote filter 1",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContentHash(u128);

impl ContentHash {
    pub fn of(content: &[u8]) -> Self {
        Self(xxh3_128(content))
    }

    pub fn of_pieces(pieces: &[&[u8]]) -> Self {
        let mut hasher = Xxh3Default::new();
        pieces.iter().for_each(|piece| hasher.update(piece));
        Self(hasher.digest128())
    }

    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; Key::BYTES]);

impl Key {
    pub(super) const BYTES: usize = 16;

    /// `options` is everything besides the content that decides the result.
    pub fn new(derivation: Derivation, options: &str, content: ContentHash) -> Self {
        let recipe = format!("{} {}\0{options}", env!("CARGO_PKG_VERSION"), derivation.name_and_version());
        Self(ContentHash::of_pieces(&[&content.to_bytes(), recipe.as_bytes()]).to_bytes())
    }

    pub(super) fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        Self(bytes)
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}
