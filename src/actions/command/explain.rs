//! Telling the model which of Aleph's limits a command has met, since its own errors do not say.

use std::time::Duration;

use super::{Ended, Runner};
use crate::actions::notices::CommandNotice;
use crate::text::suffix;

/// Complaints are looked for in this much of the end of an output.
const EXAMINED_CHARS: usize = 20_000;
const DENIED: &[&str] = &["permission denied", "eacces", "operation not permitted", "not a git repository"];
const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const GIT_PROTECTED: &[&str] =
    &["could not write config file", "update of config-file failed", "resource busy", "ebusy"];

pub fn notices(runner: &Runner<'_>, ended: &Ended, timeout: Duration) -> Vec<CommandNotice> {
    let settings = runner.settings;
    let mut notices = about_changed_output(ended);
    if ended.exit.timed_out {
        notices.push(CommandNotice::TimedOut(timeout));
    }
    if ended.stdout.was_cut_off || ended.stderr.was_cut_off {
        notices.push(CommandNotice::CutOff(settings.max_file_size));
    }
    if runner.is_confined() {
        let complaints = complaints(ended);
        let complains_of = |phrases: &[&str]| phrases.iter().any(|phrase| complaints.contains(phrase));
        let met_read_only = complains_of(READ_ONLY);
        if met_read_only || complains_of(DENIED) {
            notices.push(CommandNotice::MetSandbox);
        }
        if !settings.commands.allow_git_config && (met_read_only || complains_of(GIT_PROTECTED)) {
            notices.push(CommandNotice::MetGitProtection);
        }
    }
    if settings.commands.deny_network && ended.exit.code != 0 {
        notices.push(CommandNotice::NetworkOff);
    }
    notices
}

fn about_changed_output(ended: &Ended) -> Vec<CommandNotice> {
    let mut notices = Vec::new();
    let mut has_dropped_escapes = false;
    for (stream, output) in [("stdout", &ended.stdout.output), ("stderr", &ended.stderr.output)] {
        if let Some((line, _)) = output.replaced {
            notices.push(CommandNotice::BytesReplaced { stream, line: line + 1 });
        }
        has_dropped_escapes |= output.report.has_dropped_escapes;
    }
    if has_dropped_escapes {
        notices.push(CommandNotice::EscapesDropped);
    }
    notices
}

/// In lower case. What a successful command prints to stdout is data.
fn complaints(ended: &Ended) -> String {
    let stderr = suffix(ended.stderr.output.text.as_str(), EXAMINED_CHARS);
    let stdout = if ended.exit.code == 0 { "" } else { suffix(ended.stdout.output.text.as_str(), EXAMINED_CHARS) };
    format!("{stderr}\n{stdout}").to_lowercase()
}
