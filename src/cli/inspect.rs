//! `aleph inspect`: what a file or a folder holds.

use super::output::{say, tell_notices};
use super::{CommandError, Input, status};
use crate::analysis::profile::time;
use crate::session::{Loaded, Session};

pub fn run(input: &Input, session: &Session) -> Result<i32, CommandError> {
    let Loaded { snapshot, notices, .. } = input.load(session)?;
    let description = session.searcher.profile(&snapshot, 0);
    let mut report = format!("{}: {}\n{description}", input.path.display(), snapshot.size());
    if description.starts_with("Log")
        && let Some(histogram) = time::histogram(&snapshot.text)
    {
        report += &format!("\n{histogram}");
    }
    say(report.trim_end());
    tell_notices(&notices);
    Ok(status::SUCCESS)
}
