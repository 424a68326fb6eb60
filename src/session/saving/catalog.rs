//! The contexts that earlier servers saved and this one has not used yet, by the ids under which they are offered.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::context_folder::About;
use super::notices::SaveNotice;
use super::packs::Pack;
use super::record::Restored;
use super::work_folder::{Entry, Scan};
use crate::config::Settings;
use crate::session::loader::shown_path;
use crate::session::{Contexts, check_id};
use crate::text::prefix;
use crate::wording::listed;

/// Where `aleph-rlm` saved unasked.
pub const OLD_PACK: &str = ".aleph/memory_pack.json";
/// It leaves room in an id for `~2` and the like.
const MAX_STEM_CHARS: usize = 190;

#[derive(Default)]
pub struct Catalog {
    pub by_id: IndexMap<String, Stored>,
    pub old_pack_notice: Option<String>,
    /// Folders of saved work whose `about.json` cannot be read.
    pub unreadable: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Offers {
    pub contexts: Vec<Restorable>,
    /// What is not among them, and why.
    pub notices: Vec<String>,
}

pub enum Stored {
    InFolder(Box<Entry>),
    InOldPack(Box<Restored>),
}

/// A saved context as a listing shows it.
pub struct Restorable {
    pub id: String,
    pub chars: usize,
    pub lines: usize,
    /// Its file.
    pub from: Option<String>,
    pub variables: String,
}

/// Without the `~2` that tells contexts of one id apart.
pub fn stem(id: &str) -> &str {
    match id.rsplit_once('~') {
        Some((stem, count)) if count.parse::<u32>().is_ok() => stem,
        _ => id,
    }
}

/// The same for one data under one id.
fn data_key(about: &About) -> (String, PathBuf) {
    (stem(&about.id).to_owned(), about.path.clone().unwrap_or_else(|| about.hash.as_str().into()))
}

impl Catalog {
    /// The latest context with an id gets it, and earlier ones get `id~2` and so on. One without work is left out if
    /// another has the same data.
    pub fn of(Scan { entries: latest_first, unreadable }: Scan) -> Self {
        let with_work = latest_first.iter().filter(|entry| entry.about.has_work);
        let mut seen: HashSet<_> = with_work.map(|entry| data_key(&entry.about)).collect();
        let mut catalog = Self { unreadable, ..Self::default() };
        for entry in latest_first {
            if entry.about.has_work || seen.insert(data_key(&entry.about)) {
                let id = catalog.free_id(&entry.about.id, |_| false);
                catalog.insert(id, entry);
            }
        }
        catalog
    }

    pub fn insert(&mut self, id: String, entry: Entry) {
        self.by_id.insert(id, Stored::InFolder(Box::new(entry)));
    }

    /// `id`, or the first of `id~2` and so on that is neither here nor taken.
    pub fn free_id(&self, id: &str, is_taken: impl Fn(&str) -> bool) -> String {
        let stem = prefix(stem(id), MAX_STEM_CHARS);
        let mut candidate = id.to_owned();
        let mut count = 1;
        while self.by_id.contains_key(&candidate) || is_taken(&candidate) {
            count += 1;
            candidate = format!("{stem}~{count}");
        }
        candidate
    }

    /// Other data is about to get this id, so a saved context that has it gets another.
    pub fn move_aside(&mut self, id: &str, contexts: &Contexts) {
        let other = self.free_id(id, |id| contexts.has(id));
        let Some(mut stored) = self.by_id.shift_remove(id) else { return };
        if let Stored::InOldPack(restored) = &mut stored {
            restored.id.clone_from(&other);
        }
        self.by_id.insert(other, stored);
    }

    /// Those in the state folder.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.by_id.iter().filter_map(|(id, stored)| match stored {
            Stored::InFolder(entry) => Some((id, &**entry)),
            Stored::InOldPack(_) => None,
        })
    }

    pub fn described(&self, settings: &Settings) -> Vec<Restorable> {
        self.by_id.iter().map(|(id, stored)| stored.described(id, settings)).collect()
    }

    /// What is not on offer, and why.
    pub fn notices(&self) -> Vec<String> {
        let unreadable = self.unreadable.iter().map(|folder| SaveNotice::Unreadable(folder).to_string());
        unreadable.chain(self.old_pack_notice.clone()).collect()
    }

    pub fn add_old_pack(&mut self, pack: Pack, contexts: &Contexts) {
        if !pack.skipped.is_empty() {
            let skipped: Vec<_> = pack.skipped.iter().map(|(id, reason)| format!("{id} ({reason})")).collect();
            self.old_pack_notice = Some(SaveNotice::OldPackSkipped(&skipped).to_string());
        }
        for restored in pack.contexts {
            if !contexts.has(&restored.id) && check_id(&restored.id).is_ok() {
                self.by_id.entry(restored.id.clone()).or_insert(Stored::InOldPack(Box::new(restored)));
            }
        }
    }

    /// The id under which the entry's folder is offered now.
    pub fn id_of(&self, entry: &Entry) -> Option<String> {
        self.entries().find(|(_, other)| other.folder.path == entry.folder.path).map(|(id, _)| id.clone())
    }
}

impl Stored {
    fn described(&self, id: &str, settings: &Settings) -> Restorable {
        match self {
            Self::InFolder(entry) => Restorable {
                id: id.to_owned(),
                chars: entry.about.chars,
                lines: entry.about.lines,
                from: entry.about.path.as_deref().map(|path| shown_path(settings, path)),
                variables: entry.about.variables.clone(),
            },
            Self::InOldPack(restored) => Restorable {
                id: id.to_owned(),
                chars: restored.snapshot.text.char_count(),
                lines: restored.snapshot.text.line_count(),
                from: Some(OLD_PACK.into()),
                variables: listed(&restored.variables.names),
            },
        }
    }
}
