//! `aleph cache`: what Aleph keeps in the user's cache folder, and deleting it.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::output::{say, tell, tell_error};
use super::{CommandError, status};
use crate::config::Settings;
use crate::store;
use crate::wording::{grouped, size};

const DAY_SECONDS: u64 = 24 * 3600;

#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete all of it. Saved work stays, and running servers go on
    Clear,
}

impl Cache {
    /// Gives the exit status.
    pub fn run(&self, settings: &Settings) -> i32 {
        let (Some(store), Some(commands)) = (settings.folders.store(), settings.folders.command_caches()) else {
            tell("There is no cache folder, since neither HOME nor XDG_CACHE_HOME is set.");
            return status::SUCCESS;
        };
        match self.action {
            None => show(&store, &commands, settings.cache_size),
            Some(Action::Clear) => clear(&[store, commands]),
        }
    }
}

fn show(store: &Path, commands: &Path, max_bytes: u64) -> i32 {
    let contents = store::contents(store);
    let lines = [
        format!("Derived data: {} in {}", size(contents.bytes), store.display()),
        format!(
            "  Entries: {}. Limit: {}. An entry expires after {} days unused.",
            grouped(contents.entries),
            size(store::size_limit(store, max_bytes)),
            store::LIFETIME.as_secs() / DAY_SECONDS,
        ),
        format!("Commands' caches: {} in {}", size(bytes_under(commands)), commands.display()),
        "`aleph cache clear` deletes both.".to_owned(),
    ];
    say(&lines.join("\n"));
    status::SUCCESS
}

fn clear(folders: &[PathBuf]) -> i32 {
    let mut freed = 0;
    let mut exit_status = status::SUCCESS;
    for folder in folders.iter().filter(|folder| folder.exists()) {
        let before = bytes_under(folder);
        if let Err(cause) = remove(folder) {
            tell_error(&CommandError::UndeletedCache { folder: folder.clone(), cause });
            exit_status = status::FAILED;
        }
        freed += before.saturating_sub(bytes_under(folder));
    }
    say(&format!("Freed {}.", size(freed)));
    exit_status
}

fn remove(folder: &Path) -> io::Result<()> {
    // Go makes the folders of its cache read-only.
    for entry in walk(folder).filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
        let _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700));
    }
    fs::remove_dir_all(folder)
}

fn bytes_under(folder: &Path) -> u64 {
    let files = walk(folder).filter_map(|entry| entry.metadata().ok()).filter(fs::Metadata::is_file);
    files.map(|file| file.len()).sum()
}

/// It follows no link.
fn walk(folder: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten()
}
