//! From a command line to its words.

use std::path::Path;

use crate::actions::ActionError;

/// The words of a command line, split as a shell would split them, or handed to one.
pub fn argv(line: &str, use_shell: bool) -> Result<Vec<String>, ActionError> {
    if line.trim().is_empty() {
        return Err(ActionError::EmptyCommand);
    }
    if use_shell {
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        return Ok(vec![shell.into(), "-c".into(), line.into()]);
    }
    let words = shlex::split(line).ok_or(ActionError::UnclosedQuote)?;
    if words.is_empty() {
        return Err(ActionError::EmptyCommand);
    }
    if has_bare_operator(line.trim()) {
        return Err(ActionError::ShellSyntax);
    }
    Ok(words)
}

/// Passed on as part of an argument, an operator would silently do something else: `rm a; cat b`
/// would remove `b`.
fn has_bare_operator(line: &str) -> bool {
    let mut chars = line.chars();
    let mut open_quote = None;
    while let Some(char) = chars.next() {
        match (char, open_quote) {
            ('\\', None | Some('"')) => {
                chars.next();
            }
            ('"' | '\'', None) => open_quote = Some(char),
            (_, Some(quote)) if char == quote => open_quote = None,
            ('|' | '&' | ';' | '<' | '>' | '`' | '\n', None) => return true,
            _ => {}
        }
    }
    false
}
