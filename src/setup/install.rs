//! Adding Aleph to a client, and taking it out again.

use std::path::{Path, PathBuf};

use super::SKILL;
use super::arguments::{ServerFlags, flags_in, words};
use super::clients::{Client, Forwarding, RootRule};
use super::entry::{Launcher, entry};
use super::error::{FileError, SetupError};
use super::files::{self, UserFile};
use super::notices::SetupNotice;
use super::places::Places;
use super::syntax::Entry;

/// The flags whose paths must exist when the server starts.
const NEEDED_AT_START: [&str; 3] = ["--workspace-root", "--env-file", "--load"];

pub struct Setup<'a> {
    pub client: &'static Client,
    pub places: &'a Places,
    pub in_project: bool,
    pub is_dry_run: bool,
}

/// What was done, which the user also needs to know after an error.
pub type Report = Vec<SetupNotice>;

impl Setup<'_> {
    /// After an error, the report has the entry to paste.
    pub fn install(&self, launcher: &Launcher, flags: &ServerFlags, report: &mut Report) -> Result<(), SetupError> {
        let Self { client, places, .. } = *self;
        let path = self.project_file()?.unwrap_or_else(|| client.user_file(places));
        let old_entry = client.syntax.entry(&files::text_or_empty(&path)).unwrap_or_default();
        let flags = flags.over(old_entry.as_ref());

        // The user's own entry may hold a key, so one made from nothing is shown instead.
        let fresh_entry = entry(client, launcher, &flags, places, None);
        let shown = client.syntax.with_entry("", Some(&fresh_entry));
        let shown = shown.map_err(|cause| SetupError::LeftAlone { path: path.clone(), cause })?;

        let changed = self.change(&path, report, |file| {
            let text = file.text.as_deref().unwrap_or_default();
            let entry = entry(client, launcher, &flags, places, client.syntax.entry(text)?);
            client.syntax.with_entry(text, Some(&entry)).map(Some)
        });
        if let Err(error) = changed {
            report.push(SetupNotice::EntryToPaste(shown));
            return Err(error);
        }
        if self.is_dry_run {
            report.push(SetupNotice::Entry(shown));
        }
        if let Some(old_entry) = &old_entry {
            report_dropped_flags(old_entry, &fresh_entry, report);
        }
        report_missing_paths(&flags, report);

        match client.skill_file(places) {
            Some(path) => self.change(&path, report, |_| Ok(Some(SKILL.to_owned())))?,
            None => report.push(SetupNotice::NoSkills),
        }
        self.report_limits_of_client(&flags, report);
        Ok(())
    }

    pub fn uninstall(&self, report: &mut Report) -> Result<(), SetupError> {
        let paths = match self.project_file()? {
            Some(path) => vec![path],
            None => self.client.user_files(self.places).collect(),
        };
        for path in paths {
            self.change(&path, report, |file| self.without_entry(file))?;
        }
        let is_skill_still_used = self.in_project && self.has_entry_for_user();
        if !is_skill_still_used {
            self.remove_skill(report)?;
        }
        if report.is_empty() {
            report.push(SetupNotice::NotSetUp);
        }
        Ok(())
    }

    /// What the file held before the install, if nobody has changed it since; in any case without Aleph's entry.
    fn without_entry(&self, file: &UserFile<'_>) -> Result<Option<String>, FileError> {
        let text = match file.original() {
            Some(original) if self.has_entry(file) => original,
            _ => file.text.clone(),
        };
        text.map(|text| self.client.syntax.with_entry(&text, None)).transpose()
    }

    /// One that the user has edited stays.
    fn remove_skill(&self, report: &mut Report) -> Result<(), SetupError> {
        let Some(path) = self.client.skill_file(self.places) else { return Ok(()) };
        self.change(&path, report, |file| match file.original() {
            Some(original) => Ok(original),
            None if file.text.as_deref() == Some(SKILL) => Ok(None),
            None => Ok(file.text.clone()),
        })?;
        if !self.is_dry_run
            && let Some(folder) = path.parent()
        {
            // It fails, as it should, if anything is left in there.
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    fn report_limits_of_client(&self, flags: &ServerFlags, report: &mut Report) {
        if self.client.root == RootRule::Written && !flags.has("--workspace-root") && !flags.has("--workspace-mode") {
            report.push(match self.places.narrow_project() {
                Some(project) => SetupNotice::Workspace(project.to_owned()),
                None => SetupNotice::NoWorkspace,
            });
        }
        if self.client.forwarding == Forwarding::Impossible && !flags.has("--env-file") {
            report.push(SetupNotice::NoVariables);
        }
    }

    fn has_entry_for_user(&self) -> bool {
        let mut paths = self.client.user_files(self.places);
        paths.any(|path| self.client.syntax.has_entry(&files::text_or_empty(&path)))
    }

    fn has_entry(&self, file: &UserFile<'_>) -> bool {
        self.client.syntax.has_entry(file.text.as_deref().unwrap_or_default())
    }

    /// `None` unless the project's file was asked for.
    fn project_file(&self) -> Result<Option<PathBuf>, SetupError> {
        if !self.in_project {
            return Ok(None);
        }
        let file = self.client.project_file.ok_or(SetupError::NoProjectFile)?;
        Ok(Some(self.places.project.join(file)))
    }

    /// `edit` gives the file's new text, or `None` to remove it.
    fn change(
        &self,
        path: &Path,
        report: &mut Report,
        edit: impl FnOnce(&UserFile<'_>) -> Result<Option<String>, FileError>,
    ) -> Result<(), SetupError> {
        let left_alone = |cause| SetupError::LeftAlone { path: path.to_owned(), cause };
        let file = UserFile::read(path, &self.places.backups).map_err(left_alone)?;
        let new_text = edit(&file).map_err(left_alone)?;
        let path = path.to_owned();
        if new_text == file.text {
            if self.has_entry(&file) {
                report.push(SetupNotice::UpToDate(path));
            }
        } else if self.is_dry_run {
            report.push(match new_text {
                Some(_) => SetupNotice::WouldWrite(path),
                None => SetupNotice::WouldRemove(path),
            });
        } else {
            let backup = file.replace(new_text.as_deref()).map_err(left_alone)?;
            report.push(match new_text {
                Some(_) => SetupNotice::Wrote { path, backup },
                None => SetupNotice::Removed { path, backup },
            });
        }
        Ok(())
    }
}

fn report_dropped_flags(old_entry: &Entry, new_entry: &Entry, report: &mut Report) {
    let Some(mut dropped) = flags_in(old_entry) else {
        report.push(SetupNotice::ReplacedForeignEntry);
        return;
    };
    let new_flags = flags_in(new_entry).unwrap_or_default();
    dropped.retain(|flag| !new_flags.contains(flag));
    if !dropped.is_empty() {
        report.push(SetupNotice::DroppedFlags(words(dropped)));
    }
}

fn report_missing_paths(flags: &ServerFlags, report: &mut Report) {
    for path in NEEDED_AT_START.into_iter().flat_map(|flag| flags.values(flag)) {
        // A glob or a placeholder names no one file.
        let is_plain = path.starts_with('/') && !path.contains(['*', '$']);
        if is_plain && !Path::new(path).exists() {
            report.push(SetupNotice::MissingPath(path.to_owned()));
        }
    }
}
