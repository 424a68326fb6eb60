//! The files of a context that a search's `path` selects.

use std::ops::Range;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::session::Error;
use crate::text::Text;

/// The bytes of the files that a glob names. A glob that names none is an error, not "no matches".
pub fn files_matching(text: &Text, glob: &str) -> Result<Vec<Range<usize>>, Error> {
    let is_negated = glob.starts_with('!');
    let glob = glob.strip_prefix('!').unwrap_or(glob);
    let glob = glob.strip_prefix("./").unwrap_or(glob).trim_end_matches('/');
    // A file's own path means that file alone, whatever characters it has.
    let is_exact = text.sections().iter().any(|file| file.path == glob);
    let matcher = if is_exact { None } else { at_any_depth(glob) };
    let is_named = |path: &str| match &matcher {
        Some(matcher) => Path::new(path).ancestors().any(|part| matcher.is_match(part)),
        None => path == glob,
    };
    let selected = text.sections().iter().filter(|file| is_named(&file.path) != is_negated);
    let mut files: Vec<_> = selected.map(|file| file.bytes.clone()).collect();
    if files.is_empty() {
        files.push(text.section(glob)?.bytes.clone());
    }
    Ok(files)
}

fn at_any_depth(glob: &str) -> Option<GlobMatcher> {
    let glob = GlobBuilder::new(&format!("**/{glob}")).literal_separator(true).build().ok()?;
    Some(glob.compile_matcher())
}
