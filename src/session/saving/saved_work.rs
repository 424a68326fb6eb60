//! Bringing back what earlier servers saved. A context is restored when it is first used, or when its data is loaded.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::catalog::{Catalog, OLD_PACK, Offers, Restorable, Stored, stem};
use super::context_folder::{About, hash_of};
use super::errors::SaveError;
use super::notices::SaveNotice;
use super::packs::PackReader;
use super::record::Restored;
use super::restorer::Restorer;
use super::saved_context::{Inherited, SavedContext};
use super::work_folder::{Entry, WorkFolder};
use crate::session::{Context, ContextError, Contexts, Error, Resources, Snapshot};
use crate::task::Task;

/// How many saved contexts the server's instructions name.
const NAMED_IN_INSTRUCTIONS: usize = 5;

/// Each method that is given `Contexts` gets the registry that holds this.
pub struct SavedWork {
    pub(super) folder: WorkFolder,
    resources: Resources,
    /// Never held while saved work is read: the scheduler takes it on the thread that serves every call.
    catalog: Mutex<Catalog>,
    /// The old pack may be large, so it is read only when it is needed. Held while it is read.
    has_read_old_pack: Mutex<bool>,
    /// Restored contexts, until the autosaver takes them on.
    restored: Mutex<Vec<SavedContext>>,
    /// Restored contexts, until the autosaver gives them up.
    resumed: Mutex<Vec<Resumed>>,
}

struct Resumed {
    context: Weak<Context>,
    /// Other data came for its id while it was loaded.
    is_displaced: bool,
}

impl SavedWork {
    pub(super) fn new(folder: WorkFolder, resources: Resources) -> Self {
        Self {
            catalog: Mutex::new(Catalog::of(folder.scan())),
            has_read_old_pack: Mutex::default(),
            folder,
            resources,
            restored: Mutex::default(),
            resumed: Mutex::default(),
        }
    }

    pub(super) fn take_restored(&self) -> Vec<SavedContext> {
        std::mem::take(&mut self.restored.lock())
    }

    /// Restores the context that is offered under this id.
    pub fn open(&self, id: &str, contexts: &Contexts, task: &Task) -> Result<Arc<Context>, Error> {
        if !self.has(id) && !contexts.has(id) {
            self.read_old_pack(contexts, task);
        }
        let mut catalog = self.catalog.lock();
        if let Some(Stored::InFolder(offered)) = catalog.by_id.get(id) {
            let offered = Entry::clone(offered);
            return self.open_folder(id, offered, catalog, contexts, task);
        }
        let Some(Stored::InOldPack(restored)) = catalog.by_id.shift_remove(id) else {
            return loaded_or_unknown(id, &catalog, contexts);
        };
        let notices = opening_notices(&restored);
        let context = contexts.put_beside_saved(restored.into_context(&self.resources))?;
        context.pending_notices.extend(notices);
        Ok(context)
    }

    fn open_folder(
        &self,
        id: &str,
        offered: Entry,
        mut catalog: MutexGuard<'_, Catalog>,
        contexts: &Contexts,
        task: &Task,
    ) -> Result<Arc<Context>, Error> {
        // Reading a large file again must not hold up calls about other contexts.
        let read = MutexGuard::unlocked(&mut catalog, || self.restorer(task).restore(id, &offered, None));
        if catalog.id_of(&offered).as_deref() != Some(id) {
            return loaded_or_unknown(id, &catalog, contexts);
        }
        let (restored, entry) = read.map_err(|cause| SaveError::NotRestored { id: id.into(), cause: cause.into() })?;
        let notices = opening_notices(&restored);
        let context = self.resume(restored, entry, contexts)?;
        catalog.by_id.shift_remove(id);
        context.pending_notices.extend(notices);
        Ok(context)
    }

    /// Restores the latest work that was done on this data under this id, if there is any. Gives what to tell.
    pub fn adopt(&self, id: &str, snapshot: &Snapshot, contexts: &Contexts) -> Vec<String> {
        let mut catalog = self.catalog.lock();
        let is_match = |(offered_as, entry): &(&String, &Entry)| {
            stem(offered_as) == stem(id) && is_same_data(&entry.about, snapshot)
        };
        let Some(offered) = catalog.entries().find(is_match).map(|(_, entry)| entry.clone()) else { return Vec::new() };
        let restore = || self.restorer(&Task::default()).restore(id, &offered, Some(snapshot));
        let read = MutexGuard::unlocked(&mut catalog, restore);
        // Another call may have restored or deleted it meanwhile, or have made a context of this id.
        let Some(offered_as) = catalog.id_of(&offered).filter(|_| !contexts.has(id)) else { return Vec::new() };
        catalog.by_id.shift_remove(&offered_as);
        catalog.move_aside(id, contexts);
        let adopted = read.and_then(|(restored, entry)| {
            let notices = if entry.about.has_work { restored.notices.clone() } else { Vec::new() };
            self.resume(restored, entry, contexts)?;
            Ok(notices)
        });
        adopted.unwrap_or_else(|error| {
            let kept_as = catalog.free_id(id, |other| other == id || contexts.has(other));
            catalog.insert(kept_as.clone(), offered);
            vec![SaveNotice::NotAdopted { error, kept_as: &kept_as }.to_string()]
        })
    }

    fn read_old_pack(&self, contexts: &Contexts, task: &Task) {
        let path = self.resources.settings().root.path.join(OLD_PACK);
        let mut has_read = self.has_read_old_pack.lock();
        if *has_read || !path.exists() {
            return;
        }
        match (PackReader { resources: &self.resources, task }).read(&path) {
            Ok(pack) => self.catalog.lock().add_old_pack(pack, contexts),
            Err(_) if task.is_cancelled() => return,
            Err(error) => self.catalog.lock().old_pack_notice = Some(SaveNotice::OldPackUnreadable(error).to_string()),
        }
        *has_read = true;
    }

    fn restorer<'a>(&'a self, task: &'a Task) -> Restorer<'a> {
        Restorer { resources: &self.resources, work_folder: &self.folder, task }
    }

    /// Puts the context in the registry, and makes its folder this server's.
    fn resume(&self, restored: Restored, entry: Entry, contexts: &Contexts) -> Result<Arc<Context>, Error> {
        // Held, so that no save sees the context without its folder.
        let mut waiting = self.restored.lock();
        let dump = restored.variables.dump.clone();
        let context = contexts.put_beside_saved(restored.into_context(&self.resources))?;
        // A running server keeps its own folder, and this one starts a copy.
        let is_copy = self.folder.is_anothers(&entry.folder);
        let own_folder = if is_copy { self.folder.new_folder() } else { self.folder.take_over(&entry.folder) };
        match own_folder {
            Ok(folder) => {
                self.resumed.lock().push(Resumed { context: Arc::downgrade(&context), is_displaced: false });
                let inherited = Inherited::new(&context, entry.about, is_copy);
                waiting.push(SavedContext::new(&context, folder, &self.resources).inheriting(inherited, dump));
            }
            // The next save starts a folder of its own.
            Err(error) => context.pending_notices.push(SaveNotice::NotTakenOver { place: &entry.folder.path, error }),
        }
        Ok(context)
    }

    pub fn list(&self, contexts: &Contexts, task: &Task) -> Offers {
        self.read_old_pack(contexts, task);
        let catalog = self.catalog.lock();
        Offers { contexts: catalog.described(&self.resources.settings()), notices: catalog.notices() }
    }

    pub fn has(&self, id: &str) -> bool {
        self.catalog.lock().by_id.contains_key(id)
    }

    /// The id and the path of each saved context that came from a file or a folder.
    pub fn paths(&self) -> Vec<(String, PathBuf)> {
        self.catalog.lock().entries().filter_map(|(id, entry)| Some((id.clone(), entry.about.path.clone()?))).collect()
    }

    /// A line for the server's instructions. It reads nothing more.
    pub fn notice(&self) -> Option<String> {
        let settings = self.resources.settings();
        let offered = self.catalog.lock().described(&settings);
        let name = |Restorable { id, from, .. }: &Restorable| match from {
            Some(from) => format!("{id} ({from})"),
            None => id.clone(),
        };
        let mut names: Vec<String> = offered.iter().take(NAMED_IN_INSTRUCTIONS).map(name).collect();
        let has_unreadable = !self.catalog.lock().unreadable.is_empty();
        if offered.len() > NAMED_IN_INSTRUCTIONS || has_unreadable || settings.root.path.join(OLD_PACK).exists() {
            names.push("see list_contexts".into());
        }
        (!names.is_empty()).then(|| SaveNotice::Restorable(&names).to_string())
    }

    /// Deletes a saved context, and says whether there was one.
    pub fn delete(&self, id: &str, contexts: &Contexts) -> bool {
        self.read_old_pack(contexts, &Task::default());
        let deleted = self.catalog.lock().by_id.shift_remove(id);
        if let Some(Stored::InFolder(entry)) = &deleted
            && !self.folder.is_anothers(&entry.folder)
        {
            entry.folder.remove();
        }
        deleted.is_some()
    }

    /// Other data is about to get this id, so a saved context that has it gets another.
    pub fn move_aside(&self, id: &str, contexts: &Contexts) {
        self.catalog.lock().move_aside(id, contexts);
        let Ok(loaded) = contexts.get(id) else { return };
        for resumed in self.resumed.lock().iter_mut() {
            resumed.is_displaced |= resumed.context.as_ptr() == Arc::as_ptr(&loaded);
        }
    }

    /// For a context that is gone: whether it was a restored one that other data replaced, and so was not unloaded.
    pub(super) fn take_displaced(&self, context: &Weak<Context>) -> bool {
        let mut resumed = self.resumed.lock();
        let index = resumed.iter().position(|resumed| resumed.context.ptr_eq(context));
        index.is_some_and(|index| resumed.swap_remove(index).is_displaced)
    }

    pub(super) fn offer_again(&self, entry: Entry, contexts: &Contexts) {
        let mut catalog = self.catalog.lock();
        let id = catalog.free_id(&entry.about.id, |id| contexts.has(id));
        catalog.insert(id, entry);
    }
}

/// Another call may have restored or loaded it meanwhile.
fn loaded_or_unknown(id: &str, catalog: &Catalog, contexts: &Contexts) -> Result<Arc<Context>, Error> {
    contexts.get(id).map_err(|_| {
        let mut known = contexts.ids();
        known.extend(catalog.by_id.keys().map(|id| format!("{id} (kept from earlier)")));
        known.extend(catalog.notices());
        ContextError::Unknown { id: id.to_owned(), known }.into()
    })
}

fn opening_notices(restored: &Restored) -> Vec<String> {
    let first = match &restored.variables.names[..] {
        [] => SaveNotice::Restored(&restored.id),
        variables => SaveNotice::RestoredWithVariables { id: &restored.id, variables },
    };
    [&[first.to_string()], &restored.notices[..]].concat()
}

fn is_same_data(about: &About, snapshot: &Snapshot) -> bool {
    if let Some(path) = &about.path {
        return snapshot.source.as_ref().is_some_and(|source| source.path == *path);
    }
    // The length spares hashing a large text.
    let may_have_its_length = about.changed.is_some() || about.chars == snapshot.text.char_count();
    may_have_its_length && about.hash == hash_of(&snapshot.text)
}
