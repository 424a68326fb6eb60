//! Searching a folder for the signs of repositories, quickly enough to do it around every command.
//!
//! A `Tree` remembers a `Listing` of each folder, and gives the `Marks` that it found.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Identity;
use crate::workspace::watch::EntryWatch;

/// The entries by which git knows a git folder.
pub const GIT_FOLDER_ENTRIES: [&str; 4] = ["HEAD", "commondir", "objects", "refs"];
/// A folder that changed more recently may change again within one tick of its file system's clock.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// A folder and all in it, as last seen. It is walked again only after a change, and then each
/// unchanged folder costs one `stat`.
pub struct Tree {
    watch: Option<EntryWatch>,
    /// `None` before the first walk.
    root_identity: Option<Identity>,
    listing: Listing,
    marks: Marks,
}

#[derive(Default)]
pub struct Marks {
    /// Everything that is named `.git`.
    pub links: Vec<PathBuf>,
    pub git_folders: Vec<PathBuf>,
}

struct Walk<'a> {
    watch: &'a mut Option<EntryWatch>,
    /// In seconds since the epoch.
    settled_before: i64,
    marks: Marks,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self { watch: EntryWatch::new(root), root_identity: None, listing: Listing::default(), marks: Marks::default() }
    }

    pub fn refresh(&mut self, root: &Path) -> &Marks {
        let identity = Identity::of(root);
        let may_have_changed = self.watch.as_ref().is_none_or(|watch| watch.take_changes(marks_a_repository));
        if may_have_changed || identity != self.root_identity {
            tracing::debug!(is_watched = self.watch.is_some(), "searching for git repositories");
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            let settled_before = now.saturating_sub(SETTLED_AFTER).as_secs() as i64;
            let mut walk = Walk { watch: &mut self.watch, settled_before, marks: Marks::default() };
            self.listing.visit(&mut root.to_owned(), &mut walk);
            self.marks = walk.marks;
            self.root_identity = identity;
        }
        &self.marks
    }
}

fn marks_a_repository(name: &[u8]) -> bool {
    name == b".git" || GIT_FOLDER_ENTRIES.iter().any(|entry| entry.as_bytes() == name)
}

/// It changes whenever a folder's entries do.
#[derive(Clone, Copy, PartialEq)]
struct Version {
    inode: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Version {
    fn of(folder: &Metadata) -> Self {
        Self { inode: folder.ino(), changed_seconds: folder.ctime(), changed_nanoseconds: folder.ctime_nsec() }
    }
}

/// What matters of one folder's entries.
#[derive(Default)]
struct Listing {
    /// `None` if the folder had not settled when it was read.
    version: Option<Version>,
    has_link: bool,
    is_git_folder: bool,
    subfolders: BTreeMap<OsString, Listing>,
}

impl Listing {
    fn visit(&mut self, path: &mut PathBuf, walk: &mut Walk<'_>) {
        let Some(metadata) = path.symlink_metadata().ok().filter(Metadata::is_dir) else { return };
        let version = Version::of(&metadata);
        if self.version != Some(version) {
            keep_listable(path, &metadata);
            if let Some(watch) = walk.watch
                && !watch.add(path)
            {
                *walk.watch = None;
            }
            self.read(path);
            self.version = (metadata.ctime() < walk.settled_before).then_some(version);
        }
        if self.has_link {
            walk.marks.links.push(path.join(".git"));
        }
        if self.is_git_folder {
            walk.marks.git_folders.push(path.clone());
        }
        for (name, subfolder) in &mut self.subfolders {
            path.push(name);
            subfolder.visit(path, walk);
            path.pop();
        }
    }

    fn read(&mut self, path: &Path) {
        let mut earlier = std::mem::take(self).subfolders;
        let mut has_head = false;
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let name = entry.file_name();
            self.has_link |= name == ".git";
            has_head |= name == "HEAD";
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let listing = earlier.remove(&name).unwrap_or_default();
                self.subfolders.insert(name, listing);
            }
        }
        self.is_git_folder = has_head && is_git_folder(path);
        // Inside `.git`, only these two hold other git folders.
        if self.is_git_folder && path.iter().any(|part| part == ".git") {
            self.subfolders.retain(|name, _| name == "modules" || name == "worktrees");
        }
    }
}

pub fn is_git_folder(folder: &Path) -> bool {
    makes_git_folder(|name| folder.join(name).symlink_metadata().is_ok())
}

/// Whether git would take a folder that `has` these entries for a git folder.
pub fn makes_git_folder(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// Git can pass through a folder that its owner may enter but not list, which would hide a repository.
fn keep_listable(folder: &Path, metadata: &Metadata) {
    const LIST: u32 = 0o400;
    const ENTER: u32 = 0o100;
    if metadata.mode() & (LIST | ENTER) == ENTER {
        // It fails for another user's folder, whose mode no command has set.
        let _ = fs::set_permissions(folder, fs::Permissions::from_mode(metadata.mode() | LIST));
    }
}
