//! Finding every git folder that belongs to a workspace.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::config;
use super::watch::Watch;

/// A folder that changed more recently may change again within one tick of its file system's clock.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// The entries by which git knows a git folder.
pub const GIT_FOLDER_ENTRIES: [&str; 4] = ["HEAD", "commondir", "objects", "refs"];

static TREES: Mutex<BTreeMap<PathBuf, Tree>> = Mutex::new(BTreeMap::new());

pub struct GitFolder {
    /// Without symlinks.
    pub path: PathBuf,
    /// Where its config is: itself, unless it is a linked worktree's.
    pub common: PathBuf,
    pub work_tree: Option<PathBuf>,
}

#[derive(Default)]
pub struct Repositories {
    pub folders: Vec<GitFolder>,
    /// Everything that is named `.git`: folders, files and symlinks.
    pub links: Vec<PathBuf>,
}

impl Repositories {
    /// Those in the workspace, those that hold it, and those that either kind points to.
    pub fn around(workspace: &Path) -> Self {
        let mut found = Self::default();
        let mut trees = TREES.lock();
        let outer = workspace.ancestors().skip(1).map(|folder| folder.join(".git")).find(|link| link.exists());
        let outer_folder = outer.clone().filter(|link| link.is_dir());
        for root in [workspace.to_owned()].into_iter().chain(main_git_folder(workspace)).chain(outer_folder) {
            let tree = trees.entry(root.clone()).or_insert_with(|| Tree::new(&root));
            let marks = tree.refresh(&root);
            marks.links.iter().for_each(|link| found.add_link(link.clone()));
            marks.git_folders.iter().for_each(|folder| found.add_folder(folder.clone(), None));
        }
        if let Some(link) = outer {
            found.add_link(link);
        }
        found
    }

    /// The repository of `work_tree`, and the git folders that `file` lies in. It walks no folder.
    pub fn holding(work_tree: Option<&Path>, file: &Path) -> Self {
        let mut found = Self::default();
        if let Some(work_tree) = work_tree {
            found.add_link(work_tree.join(".git"));
        }
        for folder in file.ancestors().filter(|folder| is_git_folder(folder)) {
            found.add_folder(folder.to_owned(), None);
        }
        found
    }

    fn add_link(&mut self, link: PathBuf) {
        let folder = if link.is_dir() { link.canonicalize().ok() } else { pointed_to(&link, "gitdir:") };
        if let Some(folder) = folder {
            self.add_folder(folder, link.parent());
        }
        self.links.push(link);
    }

    fn add_folder(&mut self, path: PathBuf, work_tree: Option<&Path>) {
        let work_tree = work_tree.map(Path::to_owned);
        if self.folders.iter().any(|known| known.path == path && (work_tree.is_none() || known.work_tree == work_tree))
        {
            return;
        }
        let common = pointed_to(&path.join("commondir"), "").unwrap_or_else(|| path.clone());
        self.folders.push(GitFolder { path, common: common.clone(), work_tree });
        self.add_folder(common, None);
    }
}

/// A folder and all in it, as last seen. It is walked again only after a change, and then each
/// unchanged folder costs one `stat`.
struct Tree {
    watch: Option<Watch>,
    /// `None` before the first walk.
    root_identity: Option<(u64, u64)>,
    listing: Listing,
    marks: Marks,
}

#[derive(Default)]
struct Marks {
    links: Vec<PathBuf>,
    git_folders: Vec<PathBuf>,
}

struct Walk<'a> {
    watch: &'a mut Option<Watch>,
    /// In seconds since the epoch.
    settled_before: i64,
    marks: Marks,
}

impl Tree {
    fn new(root: &Path) -> Self {
        Self { watch: Watch::new(root), root_identity: None, listing: Listing::default(), marks: Marks::default() }
    }

    fn refresh(&mut self, root: &Path) -> &Marks {
        let identity = super::identity(root);
        if self.watch.as_ref().is_none_or(Watch::take_changes) || identity != self.root_identity {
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

/// What matters of one folder's entries.
#[derive(Default)]
struct Listing {
    /// The folder's inode and change time, if it had settled when it was read.
    version: Option<(u64, i64, i64)>,
    has_link: bool,
    is_git_folder: bool,
    subfolders: BTreeMap<OsString, Listing>,
}

impl Listing {
    fn visit(&mut self, path: &mut PathBuf, walk: &mut Walk<'_>) {
        let Some(metadata) = path.symlink_metadata().ok().filter(Metadata::is_dir) else { return };
        let version = (metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
        if self.version != Some(version) {
            keep_listable(path, &metadata);
            walk.watch.take_if(|watch| !watch.add(path));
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
        if self.is_git_folder && path.iter().any(|part| part == ".git") {
            self.subfolders.retain(|name, _| name == "modules" || name == "worktrees");
        }
    }
}

fn is_git_folder(folder: &Path) -> bool {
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

/// The path that a file such as `.git` or `commondir` holds.
fn pointed_to(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = config::read(file)?;
    let target = text.strip_prefix(prefix)?;
    let target = target.strip_prefix(' ').unwrap_or(target).trim_end_matches(['\r', '\n']);
    file.parent()?.join(target).canonicalize().ok()
}

/// For a linked worktree or a submodule, the folder that holds its objects. A command may have written
/// the `.git` file, so that is believed only if the folder that it names points back.
pub fn main_git_folder(worktree: &Path) -> Option<PathBuf> {
    let link = Some(worktree.join(".git")).filter(|link| !link.is_symlink())?;
    let entry = pointed_to(&link, "gitdir:").filter(|entry| !entry.starts_with(worktree))?;
    let main = match entry.parent().filter(|folder| folder.ends_with("worktrees")) {
        Some(list) => list.parent().filter(|_| pointed_to(&entry.join("gitdir"), "") == Some(link))?,
        None => {
            let back = config::values(&config::read(&entry.join("config"))?, "worktree").next()?;
            Some(entry.as_path()).filter(|_| entry.join(back).canonicalize().is_ok_and(|back| back == worktree))?
        }
    };
    main.join("objects").is_dir().then(|| main.to_owned())
}
