//! Changing one of the user's files, so that the change can be taken back byte for byte.
//!
//! A backup is named by the hash of what replaced it. So it is found exactly as long as nobody
//! else has changed the file.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use super::error::FileError;
use crate::workspace::{Writing, make_private_folder, write_own};

/// How much of the hash goes into a backup's name.
const NAME_HASH_BYTES: usize = 8;

pub struct UserFile<'a> {
    path: &'a Path,
    /// `None` if there is no such file.
    pub text: Option<String>,
    /// Not beside the file, where git could pick up a key.
    backups: &'a Path,
}

impl<'a> UserFile<'a> {
    pub fn read(path: &'a Path, backups: &'a Path) -> Result<Self, FileError> {
        Ok(Self { path, text: read(path)?, backups })
    }

    /// The file's `text` before Aleph first changed it, if only Aleph has changed it since.
    pub fn original(&self) -> Option<Option<String>> {
        self.backup_for(self.text.as_deref()?).load()
    }

    /// Writes `new`, or removes the file. Gives the backup, if one holds something that is no longer in it.
    pub fn replace(&self, new: Option<&str>) -> Result<Option<PathBuf>, FileError> {
        if self.text.is_some() && fs::metadata(self.path)?.permissions().readonly() {
            return Err(FileError::ReadOnly);
        }
        let original = self.original().unwrap_or_else(|| self.text.clone());
        let backup = self.backup_for(new.unwrap_or_default());
        let needs_backup = original.as_deref() != new;
        if needs_backup {
            make_private_folder(self.backups)?;
            backup.save(original.as_deref())?;
        }
        match new {
            Some(text) => self.write(text)?,
            None => fs::remove_file(self.path)?,
        }
        if let Some(replaced) = &self.text {
            self.backup_for(replaced).remove();
        }
        Ok((needs_backup && original.is_some()).then_some(backup.copy))
    }

    fn write(&self, text: &str) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        write_own(self.path, Writing::Replacing, |file| file.write_all(text.as_bytes()))?;
        Ok(())
    }

    fn backup_for(&self, replacement: &str) -> Backup {
        let hash = digest(&SHA256, &[self.path.as_os_str().as_encoded_bytes(), replacement.as_bytes()].concat());
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let stem = format!("{}.{}", name.trim_start_matches('.'), hex::encode(&hash.as_ref()[..NAME_HASH_BYTES]));
        Backup {
            copy: self.backups.join(format!("{stem}.bak")),
            absence_mark: self.backups.join(format!("{stem}.none")),
        }
    }
}

/// Either a copy of the original, or a mark that there was no file.
struct Backup {
    copy: PathBuf,
    absence_mark: PathBuf,
}

impl Backup {
    fn load(&self) -> Option<Option<String>> {
        match fs::read_to_string(&self.copy) {
            Ok(original) => Some(Some(original)),
            Err(_) if self.absence_mark.exists() => Some(None),
            Err(_) => None,
        }
    }

    fn save(&self, original: Option<&str>) -> io::Result<()> {
        let (used, unused) = match original {
            Some(_) => (&self.copy, &self.absence_mark),
            None => (&self.absence_mark, &self.copy),
        };
        write_own(used, Writing::Privately, |file| file.write_all(original.unwrap_or_default().as_bytes()))?;
        // An earlier change may have had the same result, from another original.
        let _ = fs::rename(unused, unused.with_extension("old"));
        Ok(())
    }

    fn remove(&self) {
        let _ = fs::remove_file(&self.copy);
        let _ = fs::remove_file(&self.absence_mark);
    }
}

/// For a file that is only looked at, where being unreadable is the same as having no entry.
pub fn text_or_empty(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
