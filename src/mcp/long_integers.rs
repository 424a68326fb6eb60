//! Keeping every digit of the integers in a request, which is parsed with 64-bit numbers.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
}

/// The request with its long integers as strings. A `content` that holds one becomes its own JSON text,
/// in which they stay numbers.
pub fn preserved(request: &[u8]) -> Cow<'_, [u8]> {
    let quoted = json::quote_long_integers(request);
    if matches!(quoted, Cow::Owned(_))
        && let Some(request) = with_content_as_text(request)
    {
        return Cow::Owned(json::quote_long_integers(&request).into_owned());
    }
    quoted
}

fn with_content_as_text(request: &[u8]) -> Option<Vec<u8>> {
    let content = serde_json::from_slice::<Request<'_>>(request).ok()?.params.arguments.content.get();
    if json::long_integers(content.as_bytes()).is_empty() {
        return None;
    }
    let start = content.as_ptr().addr() - request.as_ptr().addr();
    let text = serde_json::to_vec(content).ok()?;
    Some([&request[..start], &text, &request[start + content.len()..]].concat())
}
