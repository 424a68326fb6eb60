//! Finding every git folder that belongs to a workspace.
//!
//! `Repositories` holds a `GitFolder` for each, and the `.git` entries that lead to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::config;
use super::scan::{Tree, is_git_folder};

/// By root.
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
        let outer_link = workspace.ancestors().skip(1).map(|folder| folder.join(".git")).find(|link| link.exists());
        let mut found = Self::default();
        found.add_all_under(workspace);
        if let Some(main) = main_git_folder(workspace) {
            found.add_all_under(&main);
        }
        if let Some(link) = outer_link {
            if link.is_dir() {
                found.add_all_under(&link);
            }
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

    fn add_all_under(&mut self, root: &Path) {
        let mut trees = TREES.lock();
        let marks = trees.entry(root.to_owned()).or_insert_with(|| Tree::new(root)).refresh(root);
        for link in &marks.links {
            self.add_link(link.clone());
        }
        for folder in &marks.git_folders {
            self.add_folder(folder.clone(), None);
        }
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
        let is_same = |known: &GitFolder| known.path == path && (work_tree.is_none() || known.work_tree == work_tree);
        if self.folders.iter().any(is_same) {
            return;
        }
        let common = pointed_to(&path.join("commondir"), "").unwrap_or_else(|| path.clone());
        self.folders.push(GitFolder { path, common: common.clone(), work_tree });
        self.add_folder(common, None);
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
    let link = worktree.join(".git");
    if link.is_symlink() {
        return None;
    }
    let named = pointed_to(&link, "gitdir:")?;
    if named.starts_with(worktree) {
        return None;
    }
    let main = match named.parent() {
        Some(list) if list.ends_with("worktrees") && worktree_points_back(&named, &link) => list.parent()?,
        Some(list) if list.ends_with("worktrees") => return None,
        _ if submodule_points_back(&named, worktree) => &named,
        _ => return None,
    };
    main.join("objects").is_dir().then(|| main.to_owned())
}

fn worktree_points_back(git_folder: &Path, link: &Path) -> bool {
    pointed_to(&git_folder.join("gitdir"), "").is_some_and(|back| back == link)
}

fn submodule_points_back(git_folder: &Path, worktree: &Path) -> bool {
    let Some(text) = config::read(&git_folder.join("config")) else { return false };
    let Some(back) = config::values(&text, "worktree").next() else { return false };
    git_folder.join(back).canonicalize().is_ok_and(|back| back == worktree)
}
