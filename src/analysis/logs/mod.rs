//! What is learned from logs, with no format given.
//!
//! [`templates`] groups lines by their kind, and a [`Level`] is how grave a kind is. A [`Clock`] reads a log's time
//! stamps, from which come its [`TimeRange`] and its [`Histogram`]. A [`Log`] is a text that was recognized as one,
//! and its [`Summary`] picks out the commonest lines, the repeated failures and the rarest lines. Nothing here is
//! worded for a reader: `profile` does that.

mod clock;
mod incidents;
mod levels;
mod summary;
pub mod templates;
mod timeline;

pub use clock::Clock;
pub use levels::Level;
pub use summary::{Log, Summary};
pub use timeline::{Histogram, TimeRange};
