//! The `NAME=value` lines of `--env-file`.

use std::collections::HashMap;
use std::path::Path;

use super::error::EnvFileError;

const QUOTES: [char; 2] = ['"', '\''];

/// Of two lines for one name, the later wins.
pub(super) fn read(path: &Path) -> Result<HashMap<String, String>, EnvFileError> {
    let bytes = std::fs::read(path)?;
    let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(&bytes);
    let mut lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim).zip(1..);
    let mut variables = HashMap::new();
    while let Some((first_line, line)) = lines.next() {
        if first_line.is_empty() || first_line.starts_with('#') {
            continue;
        }
        let mut entry = first_line.to_owned();
        while has_open_quote(&entry) {
            let (continuation, _) = lines.next().ok_or(EnvFileError::OpenQuote { line })?;
            entry.push('\n');
            entry.push_str(continuation);
        }
        let (name, value) = assignment(&entry).ok_or(EnvFileError::NotAnAssignment { line })?;
        // The quote that seemed to close it belongs to a later line's value.
        if entry != first_line && value.starts_with(QUOTES) {
            return Err(EnvFileError::OpenQuote { line });
        }
        if has_bad_bytes && value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(EnvFileError::NotUtf8 { line });
        }
        variables.insert(name.to_owned(), value.to_owned());
    }
    Ok(variables)
}

fn has_open_quote(entry: &str) -> bool {
    let value = entry.split_once('=').map_or("", |(_, value)| value.trim_start());
    QUOTES.into_iter().any(|quote| value.strip_prefix(quote).is_some_and(|rest| !rest.contains(quote)))
}

/// Unlike a shell, this takes an unquoted value whole, spaces and inner quotes included.
fn assignment(entry: &str) -> Option<(&str, &str)> {
    let (name, value) = without_export(entry).split_once('=')?;
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    Some((name, inside_quotes(value.trim()).unwrap_or_else(|| without_comment(value))))
}

fn without_export(entry: &str) -> &str {
    match entry.strip_prefix("export") {
        Some(rest) if rest.starts_with([' ', '\t']) => rest,
        _ => entry,
    }
}

/// `None` unless the quotes enclose all of the value but a comment.
fn inside_quotes(value: &str) -> Option<&str> {
    let quote = QUOTES.into_iter().find(|&quote| value.starts_with(quote))?;
    let (inside, rest) = value.strip_prefix(quote)?.split_once(quote)?;
    (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(inside)
}

fn without_comment(value: &str) -> &str {
    let comment_start = [" #", "\t#"].iter().filter_map(|mark| value.find(mark)).min();
    value[..comment_start.unwrap_or(value.len())].trim()
}

#[cfg(test)]
mod tests {
    use super::assignment;

    #[test]
    fn assignments_keep_what_people_write() {
        assert_eq!(assignment(r#"A=Use ONLY "- "."#), Some(("A", r#"Use ONLY "- "."#)));
        assert_eq!(assignment("export A = 'x # y'  # note"), Some(("A", "x # y")));
        assert_eq!(assignment("A=^[-*]   # note"), Some(("A", "^[-*]")));
        assert_eq!(assignment("A=   # your key"), Some(("A", "")));
        assert_eq!(assignment("export\tA=x\t# note"), Some(("A", "x")));
        assert_eq!(assignment("two words=1"), None);
    }
}
