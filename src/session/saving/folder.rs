//! One workspace's part of the state folder. Each kept context has a folder in it, which only the
//! server in its name writes to.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::text::Text;
use crate::workspace::make_private_folder;

pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
pub const VERSION: u32 = 1;
/// It is written last, and names the texts.
pub const ABOUT: &str = "about.json";
pub const RECORD: &str = "session.json";
pub const VARIABLES: &str = "variables.jsonl";

/// What a start needs to know in order to offer a context.
#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    pub version: u32,
    pub id: String,
    /// The file or folder that it is read from. Without one, its text is `HASH.txt`.
    pub path: Option<PathBuf>,
    pub hash: String,
    /// The hash of the text that a cell put in its place.
    pub changed: Option<String>,
    pub chars: usize,
    pub lines: usize,
    /// It has variables, citations, notes or a changed text.
    pub has_work: bool,
    /// In milliseconds since 1970.
    pub worked_at: i64,
    /// Some of their names.
    pub variables: String,
    /// They are older than its last cells.
    pub is_behind: bool,
}

pub struct WorkFolder {
    pub path: PathBuf,
    pub owner: String,
    /// Held for as long as this server lives.
    lock: OnceLock<File>,
}

pub fn hash(text: &Text) -> String {
    format!("{:032x}", text.content_hash())
}

pub fn text_file(folder: &Path, hash: &str) -> PathBuf {
    folder.join(format!("{}.txt", hash.replace(|c: char| !c.is_ascii_hexdigit(), "")))
}

/// Whole or not at all. It is not synced: a wait for the disk would be felt at `finalize`.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.persist(path).map(drop).map_err(|failed| failed.error)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn changed_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path.join(ABOUT)).or_else(|_| fs::metadata(path)).ok()?.modified().ok()
}

fn has_expired(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > LIFETIME)
}

fn with_about(folder: PathBuf) -> Option<(PathBuf, About)> {
    let about: About = serde_json::from_slice(&fs::read(folder.join(ABOUT)).ok()?).ok()?;
    changed_at(&folder).filter(|&time| about.version == VERSION && !has_expired(time)).map(|_| (folder, about))
}

impl WorkFolder {
    pub fn of(state: &Path, root: &Path) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let path = state.join("work").join(format!("{:032x}", xxh3_128(root.as_os_str().as_encoded_bytes())));
        Self { path, owner: format!("{:016x}", fastrand::u64(..)), lock: OnceLock::new() }
    }

    /// The kept contexts, the latest first.
    pub fn kept(&self) -> Vec<(PathBuf, About)> {
        let mut kept: Vec<_> = entries(&self.path.join("contexts")).filter_map(with_about).collect();
        kept.sort_by_key(|(_, about)| std::cmp::Reverse(about.worked_at));
        kept
    }

    /// The name for another folder of this server's. One that is taken over keeps its suffix.
    pub fn new_place(&self, old: Option<&Path>) -> io::Result<PathBuf> {
        let contexts = self.path.join("contexts");
        make_private_folder(&contexts)?;
        if self.lock.get().is_none() {
            let lock = File::create(contexts.join(&self.owner).with_extension("lock"))?;
            // Where the file system has no locks, other servers take this one for gone.
            let _ = lock.try_lock();
            let _ = self.lock.set(lock);
        }
        let suffix = old
            .and_then(Path::extension)
            .map_or_else(|| format!("{:016x}", fastrand::u64(..)).into(), ToOwned::to_owned);
        Ok(contexts.join(&self.owner).with_extension(suffix))
    }

    /// A context as it is now: another server may have changed it or taken it over since this one started.
    pub fn follow(&self, place: &Path, about: &About) -> (PathBuf, About) {
        let moved = || self.kept().into_iter().find(|(other, _)| other.extension() == place.extension());
        with_about(place.to_owned()).or_else(moved).unwrap_or_else(|| (place.to_owned(), about.clone()))
    }

    /// Whether the server that writes to this folder, or holds this lock, is still running.
    fn is_in_use(path: &Path) -> bool {
        File::open(path.with_extension("lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    pub fn is_anothers(&self, place: &Path) -> bool {
        place.file_stem() != Some(self.owner.as_ref()) && Self::is_in_use(place)
    }

    /// Removes what has expired, in every workspace.
    pub fn sweep(&self) {
        for workspace in entries(self.path.parent().unwrap_or(&self.path)) {
            let parts = [workspace.join("contexts"), workspace.join("answers")];
            let is_old = |path: &PathBuf| changed_at(path).is_some_and(has_expired) && !Self::is_in_use(path);
            for path in parts.iter().flat_map(|part| entries(part)).filter(is_old) {
                let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
            parts
                .iter()
                .chain([&workspace])
                .filter(|folder| is_old(folder))
                .for_each(|empty| drop(fs::remove_dir(empty)));
        }
    }
}

/// Removes what an interrupted or an earlier save left in a context's folder.
pub fn tidy(folder: &Path, about: &About) {
    let texts = [Some(&about.hash), about.changed.as_ref()].map(|hash| hash.map(|hash| text_file(folder, hash)));
    let is_needed = |path: &PathBuf| {
        [ABOUT, RECORD, VARIABLES].iter().any(|name| path.ends_with(name))
            || texts.iter().flatten().any(|text| text == path)
    };
    entries(folder).filter(|path| !is_needed(path)).for_each(|path| drop(fs::remove_file(path)));
}
