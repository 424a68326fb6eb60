//! Disabling new hooks and settings without deleting them. Each function says whether it changed anything.
//!
//! The server does this unconfined, so it follows no symlink.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use rustix::fs::{Mode, OFlags, openat, renameat};

use super::config::{MAX_FILE_BYTES, values};
use crate::confine::{Route, open_folder};

const SUFFIX: &str = "disabled";

/// By section, the keys that `git init`, `clone` and their like write.
/// None of these names a program or another config file.
const HARMLESS: [(&str, &str); 13] = [
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode autocrlf eol \
         sparsecheckout sparsecheckoutcone",
    ),
    ("extensions", "objectformat refstorage worktreeconfig relativeworktrees partialclone"),
    ("remote", "url pushurl fetch push mirror tagopt promisor partialclonefilter"),
    ("branch", "remote merge rebase"),
    ("submodule", "url active"),
    ("user", "name email"),
    ("init", "defaultbranch"),
    ("commit", "gpgsign"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote"),
    ("gc", "auto"),
    ("index", "sparse"),
    ("lfs", "repositoryformatversion"),
];

/// Only the plainest forms, which git cannot read in another way.
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^\[([a-zA-Z]+)(?: "[^"\\]*")?\]$"#).expect("a constant"));
static SETTING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^([a-zA-Z]+) *=(?:.*[^\\])?$").expect("a constant"));

/// Renames it to `NAME.disabled`, or to a longer name if that is taken.
pub fn set_aside(path: &Path) -> io::Result<bool> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut new_name = Path::new(name).with_added_extension(SUFFIX);
    if folder.join(&new_name).symlink_metadata().is_ok() {
        new_name = Path::new(name).with_added_extension(format!("{:08x}.{SUFFIX}", fastrand::u32(..)));
    }
    let opened = open_folder(folder, false)?;
    restore_access(File::from(openat(&opened, ".", OFlags::CLOEXEC, Mode::empty())?))?;
    renameat(&opened, name, &opened, &new_name)?;
    Ok(true)
}

/// A command could take the write permission off a folder, to keep what is in it.
fn restore_access(folder: File) -> io::Result<()> {
    const WRITE: u32 = 0o200;
    let mode = folder.metadata()?.mode();
    if mode & WRITE == 0 {
        folder.set_permissions(PermissionsExt::from_mode(mode | WRITE))?;
    }
    Ok(())
}

pub fn hooks(folder: &Path) -> io::Result<bool> {
    if folder.is_symlink() {
        return set_aside(folder);
    }
    if !folder.is_dir() {
        return Ok(false);
    }
    let Ok(entries) = folder.read_dir() else { return set_aside(folder) };
    let mut has_changed = false;
    for entry in entries.collect::<io::Result<Vec<_>>>()? {
        // No hook has a dot in its name, and every sample does.
        if entry.path().extension().is_none() {
            has_changed |= set_aside(&entry.path())?;
        }
    }
    Ok(has_changed)
}

/// Turns each setting that is not known to be harmless into a comment.
pub fn settings(path: &Path, workspace: &Path) -> io::Result<bool> {
    if path.symlink_metadata().is_err() {
        return Ok(false);
    }
    comment_out(path, workspace).or_else(|_| set_aside(path))
}

fn comment_out(path: &Path, workspace: &Path) -> io::Result<bool> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(openat(open_folder(folder, false)?, name, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    // Through a second name, the file could be changed again.
    if !metadata.is_file() || metadata.nlink() > 1 || metadata.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let harmless = harmless_part(&text, |work_tree| Route::of(&folder.join(work_tree)).end.starts_with(workspace));
    if harmless == text {
        return Ok(false);
    }
    file.write_all_at(harmless.as_bytes(), 0)?;
    Ok(true)
}

fn harmless_part(text: &str, is_in_workspace: impl Fn(&str) -> bool) -> String {
    let mut section = String::new();
    let mut result = String::new();
    for line in text.split_inclusive('\n') {
        let bare = line.trim_matches([' ', '\t', '\r', '\n']);
        let is_harmless = if let Some(header) = SECTION.captures(bare) {
            section = header[1].to_ascii_lowercase();
            true
        } else if let Some(setting) = SETTING.captures(bare) {
            let is_listed = is_listed(&section, &setting[1].to_ascii_lowercase());
            is_listed || (section == "core" && values(bare, "worktree").any(|path| is_in_workspace(&path)))
        } else {
            bare.is_empty() || bare.starts_with(['#', ';'])
        };
        if !is_harmless {
            result += "# Disabled by Aleph: ";
        }
        result += line;
    }
    result
}

fn is_listed(section: &str, key: &str) -> bool {
    HARMLESS.iter().any(|(name, keys)| *name == section && keys.split_whitespace().any(|listed| listed == key))
}
