//! Diagnostics on stderr, under `ALEPH_LOG`.
//!
//! An event may hold the names of tools, sizes, counts, times and kinds of error. It never holds data, code, paths,
//! prompts or keys. Libraries log whole messages, so their events are left out at every level.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

/// Only the first call in a process that turns logging on has an effect.
pub fn start(level: LevelFilter) {
    if level == LevelFilter::OFF {
        return;
    }
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let to_stderr = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_span_events(FmtSpan::CLOSE)
        .log_internal_errors(false);
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(to_stderr).with(own_events));
}
