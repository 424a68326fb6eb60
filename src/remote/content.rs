//! A tool's result, sorted into its text, its files, and what is neither.
//!
//! [`Content`] is shown in a reply, or becomes the [`Data`] of a context. Its notices say what either leaves out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde::Deserialize;
use serde_json::Value;

use crate::wording::{clipped, counted, listed};

/// The name of a result's text, where it is loaded beside files.
const TEXT_NAME: &str = "result.txt";
const MAX_URI_CHARS: usize = 300;
const MAX_SUMMARY_CHARS: usize = 300;
/// So many values of the structured part are looked for in the text, to see if it repeats them.
const SAMPLED_VALUES: usize = 20;
/// What `{"result": ...}` may add to a text that it only wraps.
const WRAPPER_BYTES: usize = 20;

/// The media types of text that is read by its name, not by its first bytes.
const SUFFIXES: [(&str, &str); 7] = [
    ("text/html", ".html"),
    ("application/xhtml+xml", ".xhtml"),
    ("text/csv", ".csv"),
    ("text/tab-separated-values", ".tsv"),
    ("application/json", ".json"),
    ("application/x-ndjson", ".jsonl"),
    ("application/x-ipynb+json", ".ipynb"),
];

#[derive(Default)]
pub struct Content {
    /// The text blocks, or else the structured part.
    pub text: String,
    blobs: Vec<EncodedBlob>,
    links: Vec<String>,
    /// Images, audio and kinds of block that are not known.
    media: usize,
    unused: Option<Unused>,
}

/// Of a text and a structured part that differ, the one that was not taken.
enum Unused {
    Text(String),
    Structured,
}

struct EncodedBlob {
    name: String,
    base64: String,
}

pub struct Blob {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What a result puts into a context.
pub enum Data {
    Text(String),
    Blobs(Vec<Blob>),
}

#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("The result is empty.")]
    Empty,
    #[error("The result holds only images or audio, which have no text.")]
    OnlyMedia,
    #[error(
        "The result only links to its data: {}. Call a tool that reads it, or load_file if it is a file.",
        listed(.0)
    )]
    OnlyLinks(Vec<String>),
    #[error("The server sent '{0}' as a blob that is not valid base64.")]
    NotBase64(String),
}

#[derive(derive_more::Display)]
enum ContentNotice<'a> {
    #[display("Attached: {}. load_context_id loads such files.", listed(_0))]
    Attached(&'a [&'a str]),
    #[display("Left out: {} with no text. output=json shows them.", counted(*_0, "block"))]
    MediaLeftOut(usize),
    #[display("Linked, but not read: {}.", listed(_0))]
    LinksNotRead(&'a [String]),
    #[display("This is the structured part. The text was: {_0}")]
    TextLeftOut(&'a str),
    #[display("Left out: a structured part. output=json shows it.")]
    StructuredLeftOut,
}

impl Content {
    pub fn of(result: CallToolResult) -> Self {
        let mut content = Self::default();
        let mut texts = Vec::new();
        for block in result.content {
            match block {
                ContentBlock::Text(block) => texts.push(block.text),
                ContentBlock::ResourceLink(link) => content.links.push(clipped(&link.uri, MAX_URI_CHARS)),
                ContentBlock::Resource(block) => match block.resource {
                    ResourceContents::TextResourceContents { text, .. } => texts.push(text),
                    ResourceContents::BlobResourceContents { uri, mime_type, blob, .. }
                        if !mime_type.as_deref().is_some_and(is_media) =>
                    {
                        content.blobs.push(EncodedBlob { name: file_name(&uri, mime_type.as_deref()), base64: blob });
                    }
                    _ => content.media += 1,
                },
                _ => content.media += 1,
            }
        }
        content.text = texts.into_iter().reduce(|joined, next| joined + "\n" + &next).unwrap_or_default();
        if let Some(structured) = result.structured_content
            && !repeats_blocks(&structured)
        {
            content.take_structured(&structured);
        }
        content
    }

    /// The text may be no more than a summary of the structured part.
    fn take_structured(&mut self, structured: &Value) {
        let json = structured.to_string();
        if self.text.is_empty() {
            self.text = json;
            return;
        }
        let is_text_a_summary = json.len() > 2 * self.text.len() + WRAPPER_BYTES;
        if is_text_a_summary {
            let summary = std::mem::replace(&mut self.text, json);
            self.unused = Some(Unused::Text(clipped(&summary, MAX_SUMMARY_CHARS)));
        } else if !self.text_repeats(structured) {
            self.unused = Some(Unused::Structured);
        }
    }

    fn text_repeats(&self, structured: &Value) -> bool {
        scalars(structured).take(SAMPLED_VALUES).all(|value| match value {
            Value::String(string) => self.text.contains(string) || self.text.contains(&value.to_string()),
            Value::Number(number) => self.text.contains(&number.to_string()),
            _ => true,
        })
    }

    /// What a reply with only the text leaves out.
    pub fn notices_when_shown(&self) -> Vec<String> {
        let mut notices = self.notices_when_loaded();
        if !self.blobs.is_empty() {
            let names: Vec<&str> = self.blobs.iter().map(|blob| blob.name.as_str()).collect();
            notices.push(ContentNotice::Attached(&names).to_string());
        }
        notices
    }

    /// What a context with the text and the files leaves out.
    pub fn notices_when_loaded(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if self.media > 0 {
            notices.push(ContentNotice::MediaLeftOut(self.media));
        }
        if !self.links.is_empty() {
            notices.push(ContentNotice::LinksNotRead(&self.links));
        }
        match &self.unused {
            Some(Unused::Text(text)) => notices.push(ContentNotice::TextLeftOut(text)),
            Some(Unused::Structured) => notices.push(ContentNotice::StructuredLeftOut),
            None => {}
        }
        notices.iter().map(ToString::to_string).collect()
    }

    pub fn into_data(mut self) -> Result<Data, ContentError> {
        let has_text = !self.text.trim().is_empty();
        self.blobs.retain(|blob| !blob.base64.is_empty());
        if !self.blobs.is_empty() {
            let mut blobs = self.blobs.into_iter().map(EncodedBlob::decode).collect::<Result<Vec<_>, _>>()?;
            if has_text {
                blobs.push(Blob { name: TEXT_NAME.into(), bytes: self.text.into_bytes() });
            }
            Ok(Data::Blobs(blobs))
        } else if has_text {
            Ok(Data::Text(self.text))
        } else if !self.links.is_empty() {
            Err(ContentError::OnlyLinks(self.links))
        } else if self.media > 0 {
            Err(ContentError::OnlyMedia)
        } else {
            Err(ContentError::Empty)
        }
    }
}

impl EncodedBlob {
    fn decode(mut self) -> Result<Blob, ContentError> {
        // Some encoders break their lines.
        self.base64.retain(|c| !c.is_ascii_whitespace());
        match STANDARD_NO_PAD.decode(self.base64.trim_end_matches('=')) {
            Ok(bytes) => Ok(Blob { name: self.name, bytes }),
            Err(_) => Err(ContentError::NotBase64(self.name)),
        }
    }
}

fn is_media(media_type: &str) -> bool {
    ["image/", "audio/", "video/"].iter().any(|kind| media_type.starts_with(kind)) && !media_type.contains("+xml")
}

/// The last part of the URI, with the suffix of its media type if it has none.
fn file_name(uri: &str, media_type: Option<&str>) -> String {
    let path = uri.split(['?', '#']).next().unwrap_or_default();
    let last = path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("blob");
    let name = percent_encoding::percent_decode_str(last).decode_utf8_lossy().replace(char::is_control, "\u{fffd}");
    let essence = media_type.and_then(|media_type| media_type.split(';').next());
    match SUFFIXES.iter().find(|(known, _)| Some(*known) == essence) {
        Some((_, suffix)) if !name.contains('.') => name + suffix,
        _ => name,
    }
}

/// Some servers give their content blocks again as `{"result": block}` or `{"result": [blocks]}`.
fn repeats_blocks(structured: &Value) -> bool {
    let is_block = |value: &Value| value.get("type").is_some() && ContentBlock::deserialize(value).is_ok();
    match structured.get("result").unwrap_or(structured) {
        Value::Array(items) => !items.is_empty() && items.iter().all(is_block),
        value => is_block(value),
    }
}

fn scalars(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(scalars)),
        Value::Object(fields) => Box::new(fields.values().flat_map(scalars)),
        scalar => Box::new(std::iter::once(scalar)),
    }
}
