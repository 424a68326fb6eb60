//! What the server and a worker say to each other. `python/aleph/_worker` is the other side.
//!
//! Every worker is sent [`Start`] and answers [`Ready`]. From then on its [`Role`] decides the messages: [`cell`]
//! has those of a worker with a namespace, and [`job`] those of a worker without one. This file has the framing that
//! both use. A request may carry an [`Attachment`], and long output comes back in parts, on a [`Stream`].
//!
//! What a worker sends is JSON and UTF-8, never a pickle.

pub mod cell;
pub mod job;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

pub use cell::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::confine::{Policy, Protection};
use crate::process::{Channel, Frame};
use crate::text::Text;

/// A stream is sent in parts of at most this size.
const PART_BYTES: usize = 256 << 10;

/// The first request: confine yourself, then say [`Ready`].
#[derive(Serialize)]
pub struct Start<'a> {
    pub role: Role,
    pub policy: &'a Policy,
    pub site_packages: &'a [PathBuf],
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Cells,
    Jobs,
}

/// The first message of a new worker, or of a forked copy.
#[derive(Serialize, Deserialize)]
pub struct Ready {
    pub pid: i32,
    /// What a new worker's probe found enforced. A copy does not probe again.
    pub protection: Option<Protection>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    Value,
    Error,
    Argument,
}

/// The header of a part of a stream. Each side reads it as its own `Event::Data`.
#[derive(Serialize)]
#[serde(tag = "kind", rename = "data")]
struct Data {
    stream: Stream,
}

#[derive(Default)]
pub enum Attachment {
    #[default]
    None,
    Bytes(Vec<u8>),
    Text(Arc<Text>),
    Descriptor(OwnedFd),
}

/// The first byte of a request's header says what is attached.
mod tag {
    pub const NONE: u8 = b'-';
    pub const BYTES: u8 = b'b';
    pub const TEXT: u8 = b't';
    pub const MAPPED_TEXT: u8 = b'm';
    pub const DESCRIPTOR: u8 = b's';
}

pub fn send_request(channel: &Channel, request: &impl Serialize, attachment: &Attachment) -> io::Result<()> {
    let layout = match attachment {
        Attachment::Text(text) => Some(text.layout()),
        _ => None,
    };
    let send = |tag: u8, body: &[u8], descriptor| {
        let mut header = vec![tag];
        serde_json::to_writer(&mut header, &(request, &layout))?;
        channel.send(&header, body, descriptor)
    };
    match attachment {
        Attachment::None => send(tag::NONE, &[], None),
        Attachment::Bytes(bytes) => send(tag::BYTES, bytes, None),
        Attachment::Descriptor(open) => send(tag::DESCRIPTOR, &[], Some(open.as_fd())),
        Attachment::Text(text) => match text.shared() {
            Some((file, index)) => send(tag::MAPPED_TEXT, &index, Some(file.as_fd())),
            None => send(tag::TEXT, text.as_str().as_bytes(), None),
        },
    }
}

pub fn receive_request(channel: &mut Channel) -> io::Result<(Value, Attachment)> {
    let Frame { header, body } = channel.receive()?;
    let (&tag, request) = header.split_first().ok_or(io::ErrorKind::InvalidData)?;
    let (request, layout): (_, Option<_>) = serde_json::from_slice(request)?;
    let attach_text = |text: Text| Attachment::Text(Arc::new(text.with_layout(layout.unwrap_or_default())));
    let attachment = match tag {
        tag::BYTES => Attachment::Bytes(body),
        tag::DESCRIPTOR => Attachment::Descriptor(channel.take_descriptor()?),
        tag::TEXT => attach_text(Text::new(String::from_utf8(body).map_err(io::Error::other)?)),
        // SAFETY: the server sent what `Text::shared` gave it.
        tag::MAPPED_TEXT => attach_text(unsafe { Text::from_shared(channel.take_descriptor()?.into(), &body) }?),
        _ => Attachment::None,
    };
    Ok((request, attachment))
}

pub fn send_event(channel: &Channel, event: &impl Serialize) -> io::Result<()> {
    channel.send(&serde_json::to_vec(event)?, &[], None)
}

pub fn send_data(channel: &Channel, stream: Stream, mut text: &str) -> io::Result<()> {
    let header = serde_json::to_vec(&Data { stream })?;
    while !text.is_empty() {
        let (part, rest) = text.split_at(text.floor_char_boundary(PART_BYTES));
        channel.send(&header, part.as_bytes(), None)?;
        text = rest;
    }
    Ok(())
}

/// The event in a frame, and the text that came with it.
pub fn read_event<E: DeserializeOwned>(frame: Frame) -> io::Result<(E, String)> {
    let garbled = || io::Error::new(io::ErrorKind::InvalidData, "its message is garbled");
    let event = serde_json::from_slice(&frame.header).map_err(|_| garbled())?;
    let text = String::from_utf8(frame.body).map_err(|_| garbled())?;
    Ok((event, text))
}
