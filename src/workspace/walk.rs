//! The files of a folder or a glob, as git and ripgrep would list them.
//!
//! A `Tree` says which files are wanted. Walking it gives a `Listing`, with what was skipped and why.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::{Checked, PathError, Scope, marks_credentials};
use crate::config::{is_repository, repository_of};
use crate::task::Task;

/// A folder, or one file, and which files under it are wanted.
pub struct Tree {
    start: Checked,
    scope: Scope,
    /// A shell glob, relative to the start.
    glob: Option<GlobMatcher>,
    /// What `rg --glob` takes.
    filter: Override,
    /// A glob names a hidden file or folder.
    pub wants_hidden: bool,
    /// In a git work tree, hidden files are part of the project unless they are ignored.
    pub takes_hidden_in_work_trees: bool,
    /// Otherwise only those that the user has granted are listed.
    pub takes_credentials: bool,
}

/// Those of `.gitignore` and `.ignore`.
#[derive(PartialEq)]
enum IgnoreRules {
    Honoured,
    Disregarded,
}

/// What an entry of the walk is to the listing.
enum Verdict {
    File,
    Folder,
    Hidden,
    Credentials,
    Special,
    Unwanted,
}

#[derive(Default)]
pub struct Listing {
    /// Absolute, and sorted.
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    /// The labels of the files and folders that were skipped as hidden, sorted.
    pub hidden: Vec<String>,
    /// The same for credentials.
    pub credentials: Vec<String>,
    /// Symlinks, pipes, sockets and devices.
    pub special: usize,
    /// Folders that could not be listed, and the like.
    pub problems: Vec<String>,
    /// The entries under the start that `.gitignore` let through.
    seen: usize,
}

/// The folder that a path starts from, and its glob, if it has one and names no real file.
pub fn split_glob(path: &Path) -> Option<(PathBuf, String)> {
    let parts: Vec<_> = path.components().collect();
    let is_glob = |index: usize| {
        let has_wildcard = parts[index].as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
        has_wildcard && !PathBuf::from_iter(&parts[..=index]).exists()
    };
    let first_glob = (0..parts.len()).find(|&index| is_glob(index))?;
    let (folder, glob) = parts.split_at(first_glob);
    Some((PathBuf::from_iter(folder), PathBuf::from_iter(glob).to_string_lossy().into_owned()))
}

fn names_hidden(glob: &str) -> bool {
    glob.split('/').any(|part| part.starts_with('.') && part != ".")
}

fn compile_glob(glob: &str) -> Result<GlobMatcher, PathError> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}

/// A filter is relative to the workspace root, or else to the start.
fn compile_filter(filter: Option<&str>, start: &Checked) -> Result<Override, PathError> {
    let base = if start.path.starts_with(&start.root) { &start.root } else { &start.path };
    let mut builder = OverrideBuilder::new(base);
    if let Some(filter) = filter {
        builder.add(filter)?;
    }
    Ok(builder.build()?)
}

impl Tree {
    pub fn new(start: Checked, glob: Option<&str>, filter: Option<&str>) -> Result<Self, PathError> {
        let filter_wants_hidden = filter.is_some_and(|filter| !filter.starts_with('!') && names_hidden(filter));
        let filter = compile_filter(filter, &start)?;
        fs::metadata(&start.named).map_err(|error| PathError::opening(&start.named, error))?;
        Ok(Self {
            scope: start.open_scope()?,
            glob: glob.map(compile_glob).transpose()?,
            filter,
            wants_hidden: filter_wants_hidden || glob.is_some_and(names_hidden),
            takes_hidden_in_work_trees: true,
            takes_credentials: start.is_granted(),
            start,
        })
    }

    /// The walk only finds names. Opening goes through the guard, so a folder that is swapped for a
    /// symlink meanwhile leads nowhere.
    pub fn open(&self, file: &Path) -> io::Result<File> {
        self.scope.open(file)
    }

    /// As the file tools take it: relative to the workspace root, or else absolute.
    pub fn path_of(&self, file: &Path) -> String {
        file.strip_prefix(&self.start.root).unwrap_or(file).to_string_lossy().into_owned()
    }

    /// Relative to the workspace root, or else to the start.
    pub fn label(&self, file: &Path) -> String {
        let label = match file.strip_prefix(&self.start.root).or_else(|_| file.strip_prefix(&self.start.path)) {
            Ok(relative) if !relative.as_os_str().is_empty() => relative,
            _ => file,
        };
        label.to_string_lossy().into_owned()
    }

    /// `None` if the task is cancelled first.
    pub fn list(&self, task: &Task) -> Option<Listing> {
        let listing = self.walk(IgnoreRules::Honoured, task)?;
        // A glob that only ignored files match, such as `logs/*.log`, is asking for those.
        if listing.files.is_empty() && self.glob.is_some() {
            self.walk(IgnoreRules::Disregarded, task)
        } else {
            Some(listing)
        }
    }

    /// Whether a symlink on the way to the start now leads elsewhere.
    pub fn has_moved(&self) -> bool {
        self.start.named.canonicalize().ok().as_ref() != Some(&self.start.path)
    }

    fn walk(&self, ignore_rules: IgnoreRules, task: &Task) -> Option<Listing> {
        let honours_ignores = ignore_rules == IgnoreRules::Honoured;
        let mut walk = WalkBuilder::new(&self.start.path);
        let starts_in_work_tree = repository_of(&self.start.path).is_some();
        // Inside a repository, rules from above it do not apply.
        walk.standard_filters(honours_ignores).require_git(starts_in_work_tree);
        walk.hidden(false).overrides(self.filter.clone()).max_depth(self.max_depth());
        // Without the ignore rules, nothing tells a project's hidden files from its caches.
        let hidden_files = if self.wants_hidden {
            HiddenFiles::Taken
        } else if !self.takes_hidden_in_work_trees || !honours_ignores {
            HiddenFiles::Skipped
        } else if starts_in_work_tree {
            HiddenFiles::Taken
        } else {
            HiddenFiles::TakenInWorkTrees
        };
        let listing = Mutex::new(Listing::default());
        walk.build_parallel().run(|| {
            Box::new(|entry| match entry {
                _ if task.is_cancelled() => WalkState::Quit,
                Ok(entry) => {
                    let verdict = self.judge(&entry, hidden_files);
                    self.note(entry, verdict, &mut listing.lock())
                }
                Err(error) => {
                    let problem = error.to_string().replace(&format!("{}/", self.start.root.display()), "");
                    listing.lock().problems.push(problem);
                    WalkState::Continue
                }
            })
        });
        let mut listing = listing.into_inner();
        listing.hidden.sort_unstable();
        listing.credentials.sort_unstable();
        listing.files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        if task.is_cancelled() { None } else { Some(listing) }
    }

    fn max_depth(&self) -> Option<usize> {
        let glob = self.glob.as_ref()?.glob().glob();
        (!glob.contains("**")).then(|| glob.split('/').count())
    }

    fn judge(&self, entry: &DirEntry, hidden_files: HiddenFiles) -> Verdict {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
        let is_selected =
            if is_folder { Some(entry.depth()) != self.max_depth() } else { self.matches_glob(entry.path()) };
        if !is_selected || (entry.depth() > 0 && entry.file_name() == ".git") {
            Verdict::Unwanted
        } else if is_file && self.withholds(entry) {
            Verdict::Credentials
        } else if hidden_files.hides(entry) {
            Verdict::Hidden
        } else if is_folder {
            Verdict::Folder
        } else if is_file {
            Verdict::File
        } else {
            Verdict::Special
        }
    }

    fn matches_glob(&self, file: &Path) -> bool {
        let Some(glob) = &self.glob else { return true };
        file.strip_prefix(&self.start.path).is_ok_and(|path| glob.is_match(path))
    }

    fn withholds(&self, file: &DirEntry) -> bool {
        if self.takes_credentials {
            false
        } else if file.depth() == 0 {
            self.start.is_withheld()
        } else {
            marks_credentials(file.path()) && !self.start.has_grant_for(file.path())
        }
    }

    fn note(&self, entry: DirEntry, verdict: Verdict, listing: &mut Listing) -> WalkState {
        if entry.depth() > 0 {
            listing.seen += 1;
        }
        match verdict {
            Verdict::Folder => {
                listing.folders.push(entry.into_path());
                return WalkState::Continue;
            }
            Verdict::File => listing.files.push(entry.into_path()),
            Verdict::Hidden => listing.hidden.push(self.label(entry.path())),
            Verdict::Credentials => listing.credentials.push(self.label(entry.path())),
            Verdict::Special => listing.special += 1,
            Verdict::Unwanted => {}
        }
        WalkState::Skip
    }
}

#[derive(Clone, Copy)]
enum HiddenFiles {
    Taken,
    Skipped,
    /// The walk starts outside any work tree, but may come to some.
    TakenInWorkTrees,
}

impl HiddenFiles {
    fn hides(self, entry: &DirEntry) -> bool {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let mut folders_below_start = entry.path().ancestors().take(entry.depth()).skip(1);
        match self {
            Self::Taken => false,
            Self::Skipped => is_hidden,
            Self::TakenInWorkTrees => is_hidden && !folders_below_start.any(is_repository),
        }
    }
}

impl Listing {
    /// The files and folders that `.gitignore` left out. The walk does not report them, so this
    /// reads each folder again.
    pub fn count_ignored(&self) -> usize {
        let entries: usize = self.folders.iter().flat_map(fs::read_dir).map(Iterator::count).sum();
        entries.saturating_sub(self.seen)
    }
}
