//! `aleph inspect`: what a file or a folder holds.

use std::io::Write;

use super::{Input, for_terminal, tell};
use crate::analysis::profile::time;
use crate::session::{Error, Session};

pub fn run(input: &Input, session: &Session) -> Result<i32, Error> {
    let loaded = input.load(session)?;
    let profile = session.searcher.profile(&loaded.snapshot, 0);
    let histogram = profile.starts_with("Log").then(|| time::histogram(&loaded.snapshot.text)).flatten();
    let parts =
        [format!("{}: {}", input.path.display(), loaded.snapshot.size()), profile, histogram.unwrap_or_default()];
    let _ = writeln!(std::io::stdout(), "{}", for_terminal(parts.join("\n").trim_end()));
    loaded.notices.iter().for_each(|notice| tell(&format!("note: {notice}")));
    Ok(0)
}
