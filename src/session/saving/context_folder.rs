//! The files of one saved context.
//!
//! [`About`] is the only file that is ever replaced, and it names all the others by the hashes of their contents. It is
//! renamed into place last, so the folder always holds one whole state. The others are written only if they are new.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::errors::Damage;
use super::record::Record;
use super::work_folder::children;
use crate::sandbox::dump::{Chunk, ChunkStore, Dump, Part, Variable};
use crate::text::{Spool, Text};
use crate::workspace::make_private_folder;

pub const VERSION: u32 = 2;
pub const ABOUT: &str = "about.json";
const VERSION_1_RECORD: &str = "session.json";
const VERSION_1_VARIABLES: &str = "variables.jsonl";

/// What a start needs to know in order to offer a context, and where the rest is.
#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    pub version: u32,
    pub id: String,
    /// The file or folder that it is read from. Without one, its text is in this folder.
    pub path: Option<PathBuf>,
    /// Of the loaded text.
    pub hash: String,
    /// The length of the text with that hash. Version 1 has none.
    pub hashed_chars: Option<usize>,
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
    /// It may be older than the last cells.
    pub is_behind: bool,
    /// Version 1 has files of fixed names instead.
    pub files: Option<Files>,
}

/// Hashes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Files {
    record: String,
    variables: String,
}

/// On disk, `C` is a chunk's hash.
#[derive(Serialize, Deserialize)]
pub struct Variables<C = Chunk> {
    /// Those that the dump holds, without the context's.
    pub names: Vec<String>,
    #[serde(flatten)]
    pub dump: Dump<C>,
}

/// All that one save writes.
pub struct State<'a> {
    pub about: About,
    pub record: Record<'a>,
    pub variables: Variables,
    /// Those that cannot be read again from a file.
    pub texts: Vec<&'a Text>,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Record,
    Variables,
    Chunk,
}

#[derive(Clone)]
pub struct ContextFolder {
    pub path: PathBuf,
}

pub fn hash_of(text: &Text) -> String {
    hex(text.content_hash())
}

pub fn hash_of_bytes(bytes: &[u8]) -> String {
    hex(xxh3_128(bytes))
}

fn hex(hash: u128) -> String {
    format!("{hash:032x}")
}

impl ContextFolder {
    fn file(&self, kind: Kind, hash: &str) -> PathBuf {
        let extension = match kind {
            Kind::Text => "txt",
            Kind::Record => "session.json",
            Kind::Variables => "variables.json",
            Kind::Chunk => "chunk",
        };
        let hash = hash.replace(|c: char| !c.is_ascii_hexdigit(), "");
        self.path.join(format!("{hash}.{extension}"))
    }

    /// Whole or not at all. It is not synced: a wait for the disk would be felt at `finalize`.
    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        make_private_folder(&self.path)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
        draft.write_all(content)?;
        draft.persist(path)?;
        Ok(())
    }

    fn write_if_new(&self, kind: Kind, hash: &str, content: &[u8]) -> io::Result<PathBuf> {
        let path = self.file(kind, hash);
        if !path.exists() {
            self.write(&path, content)?;
        }
        Ok(path)
    }

    /// Makes `state` the folder's. Then removes what earlier saves left, but for what a running dump may need.
    pub fn commit(&self, state: State<'_>, is_dumping: bool) -> io::Result<About> {
        let State { mut about, record, variables, texts } = state;
        let mut needed = HashSet::from([self.path.join(ABOUT)]);
        for text in texts {
            needed.insert(self.write_if_new(Kind::Text, &hash_of(text), text.as_str().as_bytes())?);
        }
        for chunk in variables.dump.chunks() {
            needed.insert(self.write_if_new(Kind::Chunk, &hex(chunk.hash()), chunk.bytes())?);
        }
        let record = serde_json::to_vec(&record)?;
        let variables = serde_json::to_vec(&with_hashes(variables))?;
        let files = Files { record: hash_of_bytes(&record), variables: hash_of_bytes(&variables) };
        needed.insert(self.write_if_new(Kind::Record, &files.record, &record)?);
        needed.insert(self.write_if_new(Kind::Variables, &files.variables, &variables)?);
        about.files = Some(files);
        self.write_about(&about)?;
        for path in children(&self.path).filter(|path| !needed.contains(path)) {
            if !is_dumping || !may_belong_to_dump(&path) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(about)
    }

    pub fn write_about(&self, about: &About) -> io::Result<()> {
        self.write(&self.path.join(ABOUT), &serde_json::to_vec(about)?)
    }

    /// Starts its time to expiry again.
    pub fn touch(&self) -> io::Result<()> {
        File::open(self.path.join(ABOUT))?.set_modified(SystemTime::now())
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }

    /// `None` also for a version that this release does not know.
    pub fn about(&self) -> Option<About> {
        let about: About = serde_json::from_slice(&fs::read(self.path.join(ABOUT)).ok()?).ok()?;
        (1..=VERSION).contains(&about.version).then_some(about)
    }

    pub fn record_json(&self, about: &About) -> io::Result<Vec<u8>> {
        match &about.files {
            Some(files) => fs::read(self.file(Kind::Record, &files.record)),
            None => fs::read(self.path.join(VERSION_1_RECORD)),
        }
    }

    pub fn text(&self, hash: &str, spool: &Spool) -> Result<Text, Damage> {
        let text = spool.read_exactly(&mut File::open(self.file(Kind::Text, hash))?)?;
        if hash_of(&text) == hash { Ok(text) } else { Err(Damage::TextChanged) }
    }

    /// The next save then writes it again.
    pub fn remove_text_if_damaged(&self, hash: &str) -> io::Result<()> {
        self.read_intact(Kind::Text, hash).map(drop)
    }

    /// A damaged chunk costs only the variables of its part, which count as left out.
    pub fn variables(&self, about: &About, record_json: &[u8], spool: &Spool) -> Result<Variables, Damage> {
        let Some(files) = &about.files else {
            return self.version_1_variables(&serde_json::from_slice(record_json)?, spool);
        };
        let json = fs::read(self.file(Kind::Variables, &files.variables))?;
        let Variables::<String> { mut names, dump: Dump { parts, mut left_out, mut older } } =
            serde_json::from_slice(&json)?;
        let mut whole_parts = Vec::new();
        for Part { label, chunks } in parts {
            match chunks.iter().map(|hash| self.read_intact(Kind::Chunk, hash)).collect::<io::Result<Option<_>>>()? {
                Some(chunks) => whole_parts.push(Part { label, chunks }),
                None => {
                    names.retain(|name| !label.names.contains(name));
                    older.retain(|name| !label.names.contains(name));
                    left_out.extend(label.names.iter().map(|name| Variable::named(name)));
                }
            }
        }
        Ok(Variables { names, dump: Dump { parts: whole_parts, left_out, older } })
    }

    fn version_1_variables(&self, record: &Record<'_>, spool: &Spool) -> Result<Variables, Damage> {
        let lines = match File::open(self.path.join(VERSION_1_VARIABLES)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Text::new(""),
            file => spool.read_exactly(&mut file?)?,
        };
        record.plain_variables(Arc::new(lines))
    }

    /// `None` if the file is missing or damaged. An error says nothing about the file, which may be read later.
    fn read_intact(&self, kind: Kind, hash: &str) -> io::Result<Option<Chunk>> {
        let path = self.file(kind, hash);
        let chunk = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => Chunk::read(file?)?,
        };
        if hex(chunk.hash()) != hash {
            // Otherwise it would keep the right content from being written again.
            let _ = fs::remove_file(path);
            return Ok(None);
        }
        Ok(Some(chunk))
    }
}

impl ChunkStore for ContextFolder {
    fn keep(&self, chunk: Chunk) -> io::Result<Chunk> {
        if Chunk::is_small(chunk.bytes().len() as u64) {
            return Ok(chunk);
        }
        let path = self.write_if_new(Kind::Chunk, &hex(chunk.hash()), chunk.bytes())?;
        Chunk::read(File::open(path)?)
    }
}

/// A dump writes its large chunks itself, each through a draft that has no extension.
fn may_belong_to_dump(path: &Path) -> bool {
    match path.extension() {
        Some(extension) => extension == "chunk" && fs::metadata(path).is_ok_and(|file| !Chunk::is_small(file.len())),
        None => true,
    }
}

fn with_hashes(Variables { names, dump }: Variables) -> Variables<String> {
    let hashed = |Part { label, chunks }: Part| {
        let chunks = chunks.iter().map(|chunk| hex(chunk.hash())).collect();
        Part { label, chunks }
    };
    let parts = dump.parts.into_iter().map(hashed).collect();
    Variables { names, dump: Dump { parts, left_out: dump.left_out, older: dump.older } }
}
