//! The contexts that earlier servers kept. Each is loaded when it is first used.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::MutexGuard;

use super::folder::{self, About, RECORD, VARIABLES, WorkFolder};
use super::kept::{Inherited, Kept};
use super::record::{Record, Restored};
use super::rereading::{EarlierReading, Rereading};
use crate::session::loader::{Source, shown_path};
use crate::session::{Context, ContextError, Contexts, Error, Input, LoadOptions, Loader, Origin, Snapshot};
use crate::task::Task;
use crate::text::Text;
use crate::wording::listed;

/// Where `aleph-rlm` saved unasked.
const OLD_PACK: &str = ".aleph/memory_pack.json";

#[derive(Default)]
pub struct Offers {
    by_id: IndexMap<String, Offer>,
    /// The old pack may be large, so it is read only when it is needed.
    has_read_old_pack: bool,
    old_pack_fault: Option<String>,
}

enum Offer {
    Kept(PathBuf, About),
    Packed(Box<Restored>),
}

pub struct Restorable {
    pub id: String,
    pub chars: usize,
    pub lines: usize,
    /// Its file.
    pub from: Option<String>,
    pub variables: String,
}

/// Without the `~2` that tells contexts of one id apart.
fn stem(id: &str) -> &str {
    id.rsplit_once('~').filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(id, |(stem, _)| stem)
}

impl Offers {
    /// The latest context with an id gets it, and earlier ones get `id~2` and so on.
    pub fn of(folder: &WorkFolder) -> Self {
        let key =
            |about: &About| (stem(&about.id).to_owned(), about.path.clone().unwrap_or(about.hash.as_str().into()));
        let (mut offers, kept) = (Self::default(), folder.kept());
        let mut seen: std::collections::HashSet<_> =
            kept.iter().filter(|(_, about)| about.has_work).map(|(_, about)| key(about)).collect();
        for (place, about) in kept.into_iter().filter(|(_, about)| about.has_work || seen.insert(key(about))) {
            offers.by_id.insert(offers.free_id(&about.id, &|_| false), Offer::Kept(place, about));
        }
        offers
    }

    fn free_id(&self, id: &str, is_taken: &dyn Fn(&str) -> bool) -> String {
        let stem = crate::text::prefix(stem(id), 190);
        let mut ids = [id.to_owned()].into_iter().chain((2..).map(|count| format!("{stem}~{count}")));
        ids.find(|id| !self.by_id.contains_key(id) && !is_taken(id)).unwrap_or_default()
    }
}

impl Contexts {
    /// The context, restored first if it was only on offer.
    pub fn open(&self, id: &str, task: &Task) -> Result<Arc<Context>, Error> {
        let (Err(_), Some(keeping)) = (self.get(id), self.keeping()) else { return self.get(id) };
        let mut offers = keeping.offers.lock();
        if !offers.by_id.contains_key(id) && self.get(id).is_err() {
            self.read_old_pack(&mut offers, task);
        }
        let read = match offers.by_id.get(id) {
            Some(Offer::Kept(place, about)) => {
                let offered = place.clone();
                let (place, mut about) = keeping.folder.follow(place, about);
                // Reading a large file again must not hold up calls about other contexts.
                let restored = MutexGuard::unlocked(&mut offers, || self.restore(id, &place, &mut about, None, task));
                let advice =
                    |error| format!("The kept context '{id}' cannot be restored: {error} Load the data again.");
                Some((offered, restored.map_err(|error| Error::Refused(advice(error)))?, (place, about)))
            }
            _ => None,
        };
        let (restored, place) = match (offers.by_id.shift_remove(id), read) {
            (Some(Offer::Packed(restored)), _) => (*restored, None),
            (Some(Offer::Kept(place, _)), Some((offered, restored, kept))) if place == offered => {
                (restored, Some(kept))
            }
            (other, _) => {
                offers.by_id.extend(other.map(|offer| (id.to_owned(), offer)));
                let mut known: Vec<String> = self.all().iter().map(|context| context.id.clone()).collect();
                known.extend(offers.by_id.keys().map(|id| format!("{id} (kept from earlier)")));
                known.extend(offers.old_pack_fault.clone());
                return self.get(id).map_err(|_| ContextError::Unknown { id: id.to_owned(), known }.into());
            }
        };
        let variables =
            if restored.names.is_empty() { String::new() } else { format!(" Variables: {}.", listed(&restored.names)) };
        let notices =
            [vec![format!("Restored '{id}' from earlier work.{variables}")], restored.notices.clone()].concat();
        let context = self.resume(restored, place.clone()).inspect_err(|_| {
            if let Some((place, about)) = place {
                offers.by_id.insert(id.to_owned(), Offer::Kept(place, about));
            }
        })?;
        context.pending_notices.extend(notices);
        Ok(context)
    }

    /// What is on offer, and why the old pack is not.
    pub fn restorable(&self, task: &Task) -> (Vec<Restorable>, Option<String>) {
        let Some(keeping) = self.keeping() else { return Default::default() };
        let mut offers = keeping.offers.lock();
        self.read_old_pack(&mut offers, task);
        (self.described(&offers), offers.old_pack_fault.clone())
    }

    /// The id and the path of each saved context that came from a file or a folder.
    pub(in crate::session) fn restorable_paths(&self) -> Vec<(String, PathBuf)> {
        let Some(keeping) = self.keeping() else { return Vec::new() };
        let path = |(id, offer): (&String, &Offer)| match offer {
            Offer::Kept(_, about) => Some((id.clone(), about.path.clone()?)),
            Offer::Packed(_) => None,
        };
        keeping.offers.lock().by_id.iter().filter_map(path).collect()
    }

    /// Whether saved work of this id would be restored on first use.
    pub(in crate::session) fn is_restorable(&self, id: &str) -> bool {
        self.keeping().is_some_and(|keeping| keeping.offers.lock().by_id.contains_key(id))
    }

    /// A line for the server's instructions. It reads nothing more.
    pub fn restorable_notice(&self) -> Option<String> {
        const SHOWN: usize = 5;
        let offered = self.described(&self.keeping()?.offers.lock());
        let name =
            |offer: &Restorable| offer.from.as_ref().map_or(offer.id.clone(), |from| format!("{} ({from})", offer.id));
        let mut names: Vec<String> = offered.iter().take(SHOWN).map(name).collect();
        let has_more = offered.len() > SHOWN || self.resources.settings().root.path.join(OLD_PACK).exists();
        names.extend(has_more.then(|| "see list_contexts".into()));
        (!names.is_empty()).then(|| format!("Kept from earlier work, and loaded on first use: {}.", names.join(", ")))
    }

    fn described(&self, offers: &Offers) -> Vec<Restorable> {
        let describe = |(id, offer): (&String, &Offer)| {
            let (chars, lines, from) = match offer {
                Offer::Kept(_, about) => (
                    about.chars,
                    about.lines,
                    about.path.as_deref().map(|path| shown_path(&self.resources.settings(), path)),
                ),
                Offer::Packed(packed) => {
                    (packed.snapshot.text.char_count(), packed.snapshot.text.line_count(), Some(OLD_PACK.into()))
                }
            };
            let variables = match offer {
                Offer::Kept(_, about) => about.variables.clone(),
                Offer::Packed(packed) => listed(&packed.names),
            };
            Restorable { id: id.clone(), chars, lines, from, variables }
        };
        offers.by_id.iter().map(describe).collect()
    }

    fn read_old_pack(&self, offers: &mut Offers, task: &Task) {
        let path = self.resources.settings().root.path.join(OLD_PACK);
        if offers.has_read_old_pack || !path.exists() {
            return;
        }
        match self.resources.read_pack(&path, task) {
            Ok((sessions, skipped)) => {
                if !skipped.is_empty() {
                    let skipped: Vec<String> = skipped.iter().map(|(id, why)| format!("{id} ({why})")).collect();
                    offers.old_pack_fault = Some(format!("Not offered from {OLD_PACK}: {}.", listed(&skipped)));
                }
                let is_new = |session: &Restored| {
                    self.get(&session.id).is_err() && crate::session::check_id(&session.id).is_ok()
                };
                for session in sessions.into_iter().filter(is_new) {
                    offers.by_id.entry(session.id.clone()).or_insert(Offer::Packed(Box::new(session)));
                }
            }
            Err(_) if task.is_cancelled() => return,
            Err(error) => offers.old_pack_fault = Some(format!("{OLD_PACK} is not offered: {error}")),
        }
        offers.has_read_old_pack = true;
    }

    /// Forgets an offer, and says whether there was one.
    pub(in crate::session) fn withdraw_offer(&self, id: &str) -> bool {
        let Some(keeping) = self.keeping() else { return false };
        let mut offers = keeping.offers.lock();
        self.read_old_pack(&mut offers, &Task::default());
        let withdrawn = offers.by_id.shift_remove(id);
        if let Some(Offer::Kept(place, _)) = &withdrawn
            && !keeping.folder.is_anothers(place)
        {
            let _ = fs::remove_dir_all(place);
        }
        withdrawn.is_some()
    }

    /// Other data is about to get this id, so an offer that has it gets another.
    pub(in crate::session) fn move_offer_aside(&self, id: &str) {
        let Some(mut offers) = self.keeping().map(|keeping| keeping.offers.lock()) else { return };
        let other = offers.free_id(id, &|id| self.get(id).is_ok());
        if let Some(mut offer) = offers.by_id.shift_remove(id) {
            if let Offer::Packed(packed) = &mut offer {
                packed.id.clone_from(&other);
            }
            offers.by_id.insert(other, offer);
        }
    }

    pub(super) fn offer_again(&self, place: PathBuf, about: About) {
        let Some(mut offers) = self.keeping().map(|keeping| keeping.offers.lock()) else { return };
        let id = offers.free_id(&about.id, &|id| self.get(id).is_ok());
        offers.by_id.insert(id, Offer::Kept(place, about));
    }

    /// Restores the latest work that was done on this data under this id, if there is any. Gives what to tell.
    pub(in crate::session) fn adopt_offer(&self, id: &str, snapshot: &Snapshot) -> Vec<String> {
        let Some(keeping) = self.keeping().filter(|_| self.get(id).is_err()) else { return Vec::new() };
        let mut offers = keeping.offers.lock();
        let is_same = |about: &About| match &about.path {
            Some(path) => snapshot.source.as_ref().is_some_and(|source| source.path == *path),
            None => {
                (about.changed.is_some() || about.chars == snapshot.text.char_count())
                    && about.hash == folder::hash(&snapshot.text)
            }
        };
        let found = offers.by_id.iter().find_map(|(offered_as, offer)| match offer {
            Offer::Kept(place, about) if stem(offered_as) == stem(id) && is_same(about) => {
                Some((offered_as.clone(), keeping.folder.follow(place, about)))
            }
            _ => None,
        });
        let Some((offered_as, (place, mut about))) = found else { return Vec::new() };
        let restored = self.restore(id, &place, &mut about, Some(snapshot), &Task::default());
        offers.by_id.shift_remove(&offered_as);
        drop(offers);
        self.move_offer_aside(id);
        let adopted = restored.and_then(|restored| {
            let notices = if about.has_work { restored.notices.clone() } else { Vec::new() };
            self.resume(restored, Some((place.clone(), about.clone()))).map(|_| notices)
        });
        adopted.unwrap_or_else(|error| {
            let mut offers = keeping.offers.lock();
            let kept_as = offers.free_id(&offered_as, &|other| other == id || self.get(other).is_ok());
            offers.by_id.insert(kept_as.clone(), Offer::Kept(place, about));
            vec![format!("The earlier work on this data could not be restored: {error} It is kept as '{kept_as}'.")]
        })
    }

    fn resume(&self, restored: Restored, kept: Option<(PathBuf, About)>) -> Result<Arc<Context>, Error> {
        let Some((keeping, (old, about))) = self.keeping().zip(kept) else {
            return self.put_beside_offers(restored.into_context(&self.resources));
        };
        // Held, so that no save sees the context without its folder.
        let mut waiting = keeping.restored.lock();
        let context = self.put_beside_offers(restored.into_context(&self.resources))?;
        // A running server keeps its own folder, and this one starts a copy.
        let is_copy = keeping.folder.is_anothers(&old);
        let place = keeping.folder.new_place((!is_copy).then_some(&old));
        let place = place.and_then(|new| if is_copy { Ok(new) } else { fs::rename(&old, &new).map(|()| new) });
        match place {
            Ok(place) => waiting.push(Kept::new(&context, place, Some(Inherited::new(&context, about, is_copy)))),
            // The next save starts a folder of its own.
            Err(error) => context.pending_notices.extend(vec![format!(
                "The saved work in '{}' could not be taken over: {error}. It stays there, and new work is saved apart.",
                old.display()
            )]),
        }
        Ok(context)
    }

    fn restore(
        &self,
        id: &str,
        place: &Path,
        about: &mut About,
        loaded: Option<&Snapshot>,
        task: &Task,
    ) -> Result<Restored, Error> {
        let damaged = |why: &dyn std::fmt::Display| {
            Error::Refused(format!("its files in '{}' are damaged ({why}).", place.display()))
        };
        let json = fs::read(place.join(RECORD)).map_err(|error| damaged(&error))?;
        let record: Record<'_> = serde_json::from_slice(&json).map_err(|error| damaged(&error))?;
        let stored = |hash: &str| {
            let text = self.read_exactly(&folder::text_file(place, hash)).map_err(|error| damaged(&error))?;
            if folder::hash(&text) == hash { Ok(text) } else { Err(damaged(&"a text has changed")) }
        };
        let (mut snapshot, mut notices) = match (loaded, &about.path) {
            (Some(loaded), _) => (loaded.clone(), Vec::new()),
            (None, Some(path)) => self.read_again(path, &record, task)?,
            (None, None) => {
                let snapshot = record.snapshot(stored(&about.hash)?).map_err(|why| damaged(&why))?;
                (
                    Snapshot {
                        source: Loader::new(self.resources.clone()).rebind(&record.workspace_binding, task).0,
                        ..snapshot
                    },
                    Vec::new(),
                )
            }
        };
        let source = snapshot.source.clone().filter(|source| about.path.is_some() && !source.is_lost());
        let mut earlier_reading = None;
        if let Some(source) = source.filter(|_| folder::hash(&snapshot.text) != about.hash) {
            earlier_reading = self.read_as_saved(&source.path, &record, &about.hash, task)?;
            let path = &source.shown;
            if earlier_reading.as_ref().is_some_and(|earlier| earlier.is_same_data) {
                about.hash = folder::hash(&snapshot.text);
                notices.push(format!("This release reads '{path}' differently, so offsets in variables may be off."));
            } else {
                notices.push(format!("'{path}' has changed since then. Variables may describe its earlier text."));
            }
        }
        if let Some(hash) = &about.changed {
            snapshot = snapshot.rebound(&Arc::new(stored(hash)?));
            notices.extend(
                loaded
                    .is_none()
                    .then(|| "Its text is what a cell had put in ctx; ctx_reset() brings back the loaded one.".into()),
            );
        }
        notices
            .extend(about.is_behind.then(|| "The server ended before it could keep what its last cells set.".into()));
        let variables = match self.read_exactly(&place.join(VARIABLES)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Text::new(""),
            read => read.map_err(|error| damaged(&error))?,
        };
        let mut restored = record.restore(id, snapshot, Arc::new(variables)).map_err(|why| damaged(&why))?;
        if let Some(EarlierReading { snapshot, is_same_data }) = earlier_reading {
            let rereading = Rereading { before: &snapshot, now: restored.snapshot.as_loaded(), is_same_data };
            rereading.move_evidence(&mut restored.evidence)?;
        }
        restored.notices.extend(notices);
        Ok(restored)
    }

    /// A file that cannot be had gives an empty text, so that the variables can still be used.
    fn read_again(&self, path: &Path, record: &Record<'_>, task: &Task) -> Result<(Snapshot, Vec<String>), Error> {
        let binding = &record.workspace_binding;
        let (encoding, format) = Source::reading_in(binding);
        let options =
            LoadOptions { format, base: record.base(), encoding: encoding.as_deref(), ..LoadOptions::default() };
        match Loader::new(self.resources.clone()).read(Input::Path(path), &options, None, task) {
            Ok(loaded) => Ok((loaded.snapshot, loaded.notices)),
            Err(_) if task.is_cancelled() => Err(Error::Cancelled),
            Err(error) => {
                let source = Source::lost(path, shown_path(&self.resources.settings(), path), binding, &error);
                let empty = Snapshot::plain(Arc::new(Text::new("")), record.base(), Origin::Loaded);
                Ok((Snapshot { source: Some(Arc::new(source)), ..empty }, Vec::new()))
            }
        }
    }

    fn read_exactly(&self, path: &Path) -> io::Result<Text> {
        self.resources.spool().read_exactly(&mut File::open(path)?)
    }
}
