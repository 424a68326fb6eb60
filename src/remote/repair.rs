//! Making a server's messages readable. rmcp drops one that it cannot parse, and its call then times out.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};

use super::connection::Headers;
use crate::json;

type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// With U+FFFD for what is not Unicode, and integers beyond 64 bits as strings.
pub fn repaired(mut message: Vec<u8>) -> String {
    json::replace_lone_surrogates(&mut message);
    if let Cow::Owned(quoted) = json::quote_long_integers(&message) {
        message = quoted;
    }
    String::from_utf8(message).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// An HTTP client that repairs the messages of its event streams.
#[derive(Clone)]
pub struct RepairingClient(pub reqwest::Client);

fn repaired_events(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        event.data = event.data.map(|data| repaired(data.into_bytes()));
        event
    });
    events.boxed()
}

fn repaired_response(response: StreamableHttpPostResponse) -> StreamableHttpPostResponse {
    match response {
        StreamableHttpPostResponse::Sse(events, session) => {
            StreamableHttpPostResponse::Sse(repaired_events(events), session)
        }
        other => other,
    }
}

impl StreamableHttpClient for RepairingClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        self.0.post_message(uri, message, session, auth, headers).await.map(repaired_response)
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> HttpResult<StreamableHttpPostResponse> {
        let response = self.0.post_message_with_response_limits(uri, message, session, auth, headers, limits).await;
        response.map(repaired_response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> HttpResult<BoxedSseResponse> {
        self.0.get_stream(uri, session, last_event, auth, headers).await.map(repaired_events)
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
        max_bytes: usize,
    ) -> HttpResult<BoxedSseResponse> {
        let events =
            self.0.get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, max_bytes).await;
        events.map(repaired_events)
    }
}
