//! Writing to the user's streams. Unlike `println!`, these survive a closed one.

use std::fmt::Display;
use std::io::{self, Write};

/// To stdout.
pub fn say(text: &str) {
    let _ = writeln!(io::stdout(), "{}", for_terminal(text));
}

/// To stderr.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{}", for_terminal(message));
}

pub fn tell_error(error: &impl Display) {
    tell(&format!("error: {error}"));
}

pub fn tell_notices(notices: &[String]) {
    for notice in notices {
        tell(&format!("note: {notice}"));
    }
}

/// Without control characters, through which data could command the terminal.
pub fn for_terminal(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// A reader such as `head` may leave early, which is no failure.
pub fn ignore_broken_pipe(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
