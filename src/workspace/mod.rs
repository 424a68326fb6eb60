//! The path guard. Every path that a model names is opened here.
//!
//! A path is resolved, checked against the scope, and then opened *beneath* the folder that allowed
//! it. So a symlink or a rename that comes after the check cannot lead outside.
//!
//! `check` gives a `Checked` path, which can be opened or written. `tree` gives the files of a folder or a glob.

mod credentials;
pub mod walk;
pub mod watch;
mod write;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

pub use credentials::marks_credentials;
pub use write::{Writing, make_private_folder, reserve_space, write_own};

use crate::config::values::{WorkspaceMode, has_placeholder};
use crate::config::{RootSource, Settings, home_of_account, repository_of};
use crate::confine::{Route, open_folder};

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error(
        "Path '{path}' escapes workspace root '{root}'. The user can choose another root with --workspace-root, \
         or a wider scope with --workspace-mode git or any."
    )]
    Escapes { path: PathBuf, root: PathBuf },
    #[error("Path '{0}' is not inside a git repository, which --workspace-mode git requires.")]
    OutsideRepository(PathBuf),
    #[error("The detected workspace root is '{0}', which is too wide. Start Aleph with --workspace-root PROJECT.")]
    RootTooWide(PathBuf),
    #[error(
        "The workspace root '{0}' holds a placeholder that the client did not expand. \
         Give --workspace-root a real path."
    )]
    Placeholder(PathBuf),
    #[error("The workspace root '{0}' is not a folder that exists. Correct --workspace-root.")]
    NoRoot(PathBuf),
    #[error("File not found: '{0}'.")]
    NotFound(PathBuf),
    #[error("'{0}' is a folder. Name one file in it.")]
    Folder(PathBuf),
    #[error("'{0}' is a pipe, socket or device, not a file. Save its content to a file first.")]
    Special(PathBuf),
    #[error("'{0}' is not read, since its name marks credentials. The user can grant it with --allow-read or --load.")]
    Credentials(PathBuf),
    #[error("'{0}' is inside .git, where nothing is written. Use git itself, through run_command.")]
    InGit(PathBuf),
    #[error("Cannot write '{0}': {1}. The file is as it was.")]
    Unwritable(PathBuf, io::Error),
    #[error("Only the first {written} bytes were appended to '{path}': the disk or the file is full. Free some space.")]
    PartlyAppended { path: PathBuf, written: usize },
    #[error("Invalid glob: {0}.")]
    Glob(#[from] globset::Error),
    #[error("Invalid glob: {0}.")]
    Filter(#[from] ignore::Error),
    #[error("Cannot open '{0}': {1}.")]
    Unreadable(PathBuf, io::Error),
}

impl PathError {
    pub fn opening(path: &Path, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound(path.to_owned()),
            _ => Self::Unreadable(path.to_owned(), error),
        }
    }
}

/// A path that passed the check.
pub struct Checked {
    /// Absolute, with no symlinks.
    pub path: PathBuf,
    /// As it was named, made absolute. A symlink on it may lead elsewhere later.
    pub named: PathBuf,
    /// The folder that allowed it: the root, a repository, or `/`.
    pub scope: PathBuf,
    /// The workspace root, with no symlinks.
    root: PathBuf,
    /// The files and folders whose credentials the user lets be read.
    grants: Vec<PathBuf>,
}

/// An open handle on the folder that allowed a path.
struct Scope {
    folder: Dir,
    path: PathBuf,
}

impl Scope {
    fn open(&self, path: &Path) -> io::Result<File> {
        let beneath = Path::new(".").join(path.strip_prefix(&self.path).unwrap_or(path));
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        let file = self.folder.open_with(beneath, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?;
        Ok(file.into_std())
    }
}

/// The files that `given` names: a file, a folder or a glob. `filter` is what `rg --glob` takes.
pub fn tree(settings: &Settings, given: &Path, filter: Option<&str>) -> Result<walk::Tree, PathError> {
    let named = check(settings, given)?;
    match walk::split_glob(&named.named) {
        Some((folder, glob)) => walk::Tree::new(check(settings, &folder)?, Some(&glob), filter),
        None => walk::Tree::new(named, None, filter),
    }
}

pub fn check(settings: &Settings, given: &Path) -> Result<Checked, PathError> {
    let expanded = settings.folders.expand(given);
    let named = if expanded.is_absolute() { expanded } else { root(settings)?.join(expanded) };
    let path = resolve(&named);
    let scope = match settings.workspace_mode {
        WorkspaceMode::Any => PathBuf::from("/"),
        WorkspaceMode::Git => {
            repository_of(&path).ok_or_else(|| PathError::OutsideRepository(given.to_owned()))?.to_owned()
        }
        WorkspaceMode::Fixed => root(settings)?,
    };
    if !path.starts_with(&scope) {
        return Err(PathError::Escapes { path: given.to_owned(), root: scope });
    }
    let grants = settings.commands.allow_read.clone();
    Ok(Checked { path, named, scope, root: resolve(&settings.root.path), grants })
}

impl Checked {
    fn open_scope(&self) -> Result<Scope, PathError> {
        let folder = open_folder(&self.scope, false).map_err(|error| PathError::opening(&self.named, error))?;
        Ok(Scope { folder: Dir::from_std_file(folder.into()), path: self.scope.clone() })
    }

    pub fn names_many_files(&self) -> bool {
        self.path.is_dir() || walk::split_glob(&self.named).is_some()
    }

    pub fn is_granted(&self) -> bool {
        self.has_grant_for(&self.path)
    }

    fn has_grant_for(&self, file: &Path) -> bool {
        self.grants.iter().any(|granted| file.starts_with(granted))
    }

    /// By its own name, or by that of the symlink which led to it.
    pub fn is_withheld(&self) -> bool {
        (marks_credentials(&self.path) || marks_credentials(&self.named)) && !self.is_granted()
    }

    pub fn open(&self) -> Result<File, PathError> {
        let scope = self.open_scope()?;
        let cannot_open = |error| PathError::opening(&self.named, error);
        // As in a shell, `missing/../a` is not found.
        fs::symlink_metadata(&self.named).map_err(cannot_open)?;
        let file = scope.open(&self.path).map_err(cannot_open)?;
        let metadata = file.metadata().map_err(cannot_open)?;
        if metadata.is_dir() {
            Err(PathError::Folder(self.named.clone()))
        } else if !metadata.is_file() {
            Err(PathError::Special(self.named.clone()))
        } else if self.is_withheld() {
            Err(PathError::Credentials(self.named.clone()))
        } else {
            Ok(file)
        }
    }
}

fn root(settings: &Settings) -> Result<PathBuf, PathError> {
    let given = &settings.root.path;
    let root = match given.canonicalize() {
        Ok(root) if root.is_dir() => root,
        _ if has_placeholder(&given.to_string_lossy()) => return Err(PathError::Placeholder(given.clone())),
        _ => return Err(PathError::NoRoot(given.clone())),
    };
    let is_a_guess = settings.root.source == RootSource::Detected && settings.workspace_mode == WorkspaceMode::Fixed;
    if is_a_guess && (root.parent().is_none() || holds_home(settings, &root)) {
        return Err(PathError::RootTooWide(root));
    }
    Ok(root)
}

fn holds_home(settings: &Settings, folder: &Path) -> bool {
    let home = settings.folders.home.clone().or_else(home_of_account);
    home.is_some_and(|home| resolve(&home).starts_with(folder))
}

/// Follows symlinks, dangling ones too, and takes the rest as it is written. So a refusal does not
/// tell what exists outside.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| Route::of(path).end)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::config::Root;

    /// `ws/in/a.txt` inside the root, and `ws-other/a.txt` beside it.
    fn workspace() -> (tempfile::TempDir, Settings) {
        let scratch = tempfile::tempdir().unwrap();
        for folder in ["ws/in", "ws-other"] {
            fs::create_dir_all(scratch.path().join(folder)).unwrap();
            fs::write(scratch.path().join(folder).join("a.txt"), folder).unwrap();
        }
        let root = Root { path: scratch.path().join("ws"), source: RootSource::Flag };
        (scratch, Settings { root, ..Settings::for_library().unwrap() })
    }

    #[test]
    fn nothing_leads_outside() {
        let (scratch, settings) = workspace();
        let other = scratch.path().join("ws-other");
        symlink(&other, scratch.path().join("ws/link")).unwrap();
        let absolute = other.join("a.txt");
        for path in ["../ws-other/a.txt", "link/a.txt", "link/missing", "no/../../x", absolute.to_str().unwrap()] {
            assert!(matches!(check(&settings, Path::new(path)), Err(PathError::Escapes { .. })), "{path}");
        }
    }

    #[test]
    fn links_that_stay_inside_work_and_so_does_a_linked_root() {
        let (scratch, mut settings) = workspace();
        symlink(scratch.path().join("ws/in/a.txt"), scratch.path().join("ws/link")).unwrap();
        symlink(scratch.path().join("ws"), scratch.path().join("alias")).unwrap();
        settings.root.path = scratch.path().join("alias");
        let file = check(&settings, Path::new("link")).unwrap().open().unwrap();
        assert_eq!(io::read_to_string(file).unwrap(), "ws/in");
    }

    #[test]
    fn a_folder_swapped_after_the_check_is_not_followed() {
        let (scratch, settings) = workspace();
        let checked = check(&settings, Path::new("in/a.txt")).unwrap();
        fs::rename(scratch.path().join("ws/in"), scratch.path().join("ws/old")).unwrap();
        symlink("../ws-other", scratch.path().join("ws/in")).unwrap();
        assert!(matches!(checked.open(), Err(PathError::Unreadable(..))));
    }
}
