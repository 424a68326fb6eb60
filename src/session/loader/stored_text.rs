//! Keeping a document's text in the store, so that the same bytes are parsed only once.

use std::io;
use std::path::Path;

use crate::ingest::documents::Findings;
use crate::ingest::{Document, IngestError, Source};
use crate::session::Resources;
use crate::store::{ContentHash, Derivation, Key, Payload};
use crate::text::{Spool, Text};

/// A text with its layout, and what its reader had to say.
type Extracted = (Text, Vec<String>);

/// An entry is the findings as one line of JSON, and then the text.
struct Encoded {
    findings: String,
    text: Text,
}

impl Payload for Encoded {
    fn pieces(&self) -> Vec<&[u8]> {
        vec![self.findings.as_bytes(), b"\n", self.text.as_str().as_bytes()]
    }
}

/// What `extract` gives for this content, now or earlier. `path` is what was loaded: the document, or its folder.
pub fn get_or_extract(
    resources: &Resources,
    path: &Path,
    kind: Document,
    content: Source,
    extract: impl FnOnce(Source) -> Result<Extracted, IngestError>,
) -> Result<Extracted, IngestError> {
    let key = Key::new(Derivation::Extraction, &serde_json::json!(kind).to_string(), content_hash(&content)?);
    let build = || {
        let (text, notes) = extract(content)?;
        let findings =
            serde_json::to_string(&Findings { layout: text.layout().clone(), notes }).map_err(io::Error::from)?;
        Ok::<_, IngestError>(Encoded { findings, text })
    };
    let entry = resources.store.entry(key, Some(path), build)?;
    Ok(decode(entry.bytes(), resources.spool())?)
}

fn content_hash(content: &Source) -> io::Result<ContentHash> {
    Ok(match content {
        Source::Text(text) => ContentHash::of(text.as_str().as_bytes()),
        // SAFETY: it is a copy that has no name and no writer.
        Source::File(file) => ContentHash::of(&unsafe { memmap2::Mmap::map(file) }?),
    })
}

fn decode(entry: &[u8], spool: &Spool) -> io::Result<Extracted> {
    let garbled = || io::Error::other("its text in the store is garbled. Run `aleph cache clear`");
    let (findings, text) = str::from_utf8(entry).ok().and_then(|entry| entry.split_once('\n')).ok_or_else(garbled)?;
    let Findings { layout, notes } = serde_json::from_str(findings)?;
    let text = spool.join([text])?;
    if layout.fits(&text) { Ok((text.with_layout(layout), notes)) } else { Err(garbled()) }
}
