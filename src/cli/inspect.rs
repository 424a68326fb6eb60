//! `aleph inspect`: what a file or a folder holds.

use super::output::{say, tell_notices};
use super::{CommandError, Input, status};
use crate::analysis::profile::{self, Kind};
use crate::session::{Loaded, Session};

pub fn run(input: &Input, session: &Session) -> Result<i32, CommandError> {
    let Loaded { snapshot, notices, .. } = input.load(session)?;
    let description = session.searcher.profile(&snapshot, 0);
    let mut report = format!("{}: {}\n{description}", input.path.display(), snapshot.size());
    if description.kind == Kind::Log
        && let Some(histogram) = profile::histogram(&snapshot.text)
    {
        report += &format!("\n{histogram}");
    }
    say(report.trim_end());
    tell_notices(&notices);
    Ok(status::SUCCESS)
}
