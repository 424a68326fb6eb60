//! Child processes: starting them, talking to them, and making sure that they end.
//!
//! A `Group` is the server's handle on a keeper and on the processes under it. A `Channel` carries
//! frames to and from one of those.

mod channel;
mod group;
pub mod keeper;

pub use channel::{Channel, Frame};
pub use group::{Group, Pid, Signal};
