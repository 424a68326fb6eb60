//! Reading git's config files.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::config::Folders;

pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;
/// Files may include each other in a circle.
const MAX_FILES: usize = 50;

/// Config files with all that they include, whether it exists or not.
pub(super) struct Sources {
    pub files: Vec<PathBuf>,
    /// Each value of `core.hooksPath`. A relative one starts at the work tree.
    pub hook_folders: Vec<PathBuf>,
}

impl Sources {
    pub fn read(files: Vec<PathBuf>, folders: &Folders) -> Self {
        let mut hook_folders = Vec::new();
        let files = follow(files, |file, text| {
            hook_folders.extend(values(text, "hookspath").map(|value| folders.expand(Path::new(&value))));
            named_files(file, text, "path", folders)
        });
        Self { files, hook_folders }
    }
}

pub(super) fn users_files(folders: &Folders) -> Vec<PathBuf> {
    folders.home.iter().flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]).collect()
}

/// The user's settings and the files that they name. Git stops if it cannot read one.
pub fn needed_by_git(folders: &Folders, workspace: &Path) -> Vec<PathBuf> {
    follow(users_files(folders), |file, text| {
        // A command could make a file of the workspace name any other.
        if file.starts_with(workspace) || file.canonicalize().is_ok_and(|real| real.starts_with(workspace)) {
            return Vec::new();
        }
        let named = ["path", "excludesfile"].into_iter().flat_map(|key| named_files(file, text, key, folders));
        named.filter(|path| path.is_file()).collect()
    })
}

/// `files`, and those that `named_by` finds in the text of each.
fn follow(mut files: Vec<PathBuf>, mut named_by: impl FnMut(&Path, &str) -> Vec<PathBuf>) -> Vec<PathBuf> {
    for index in 0..MAX_FILES {
        let Some(file) = files.get(index) else { break };
        let named = named_by(file, &read(file).unwrap_or_default());
        files.extend(named);
    }
    files
}

/// A relative one starts at the folder of `file`.
fn named_files(file: &Path, text: &str, key: &str, folders: &Folders) -> Vec<PathBuf> {
    values(text, key).map(|value| file.with_file_name("").join(folders.expand(Path::new(&value)))).collect()
}

/// The start of a file. A command may have put a pipe in its place, so this never waits.
pub(super) fn read(path: &Path) -> Option<String> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() {
        return None;
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES) as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The values of `key`. `path` counts only in an include section, and any other key in every section.
pub(super) fn values(text: &str, key: &str) -> impl Iterator<Item = String> {
    let mut is_include = false;
    text.lines().filter_map(move |line| {
        let mut line = line.trim();
        if let Some(header) = line.strip_prefix('[') {
            is_include = header.to_ascii_lowercase().starts_with("include");
            line = header.rsplit_once(']')?.1;
        }
        let (name, value) = line.split_once('=')?;
        let is_wanted = name.trim().eq_ignore_ascii_case(key) && (is_include || key != "path");
        if !is_wanted {
            return None;
        }
        let value = unquoted(value);
        (!value.is_empty()).then_some(value)
    })
}

fn unquoted(value: &str) -> String {
    let mut plain = String::new();
    let mut is_quoted = false;
    let mut chars = value.chars();
    while let Some(char) = chars.next() {
        match char {
            '"' => is_quoted = !is_quoted,
            '\\' => plain.extend(chars.next()),
            '#' | ';' if !is_quoted => break,
            _ => plain.push(char),
        }
    }
    plain.trim().to_owned()
}
