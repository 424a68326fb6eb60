//! Finding a client's entries for Aleph, also where it does not read them.

use std::path::Path;

use serde_json::Value;

use super::installed::InstalledEntry;
use super::{Finding, broken, doubtful, good, start};
use crate::setup::error::FileError;
use crate::setup::syntax::{BOM, Entry, Syntax};
use crate::setup::{Client, Places, files};

/// Nothing, if there is no sign of the client.
pub fn check(client: &'static Client, places: &Places) -> Vec<Finding> {
    let mut findings = Vec::new();
    for path in client.user_files(places) {
        findings.extend(check_file(client, places, &path, false));
    }
    if let (Some(file), Some(project)) = (client.project_file, places.narrow_project()) {
        findings.extend(check_file(client, places, &project.join(file), true));
    }
    findings.extend(check_local_entry(client, places));

    let is_set_up = !findings.is_empty();
    let install = client.install_command(false);
    for path in client.unread_files.iter().map(|pattern| places.expand(pattern)) {
        if Syntax::USUAL.has_entry(&files::text_or_empty(&path)) {
            let what = format!("{} has an entry, but no client reads servers from that file.", path.display());
            findings.push(if is_set_up {
                doubtful(what, "Remove it.")
            } else {
                broken(what, format!("Run `{install}`."))
            });
        }
    }
    if findings.is_empty() && client.is_present(places) {
        let fix = format!("Run `{install}`, then restart it.");
        findings.push(doubtful("It is installed, but has no entry for Aleph.", fix));
    } else if is_set_up && client.skill_file(places).is_some_and(|path| !path.exists()) {
        findings.push(doubtful("The /aleph skill is not installed.", format!("Run `{install}`.")));
    }
    findings
}

fn check_file(client: &'static Client, places: &Places, path: &Path, in_project: bool) -> Vec<Finding> {
    let install = client.install_command(in_project);
    let shown = path.display();
    match read_with_entry(path, client.syntax) {
        Err(error) => {
            let fix = format!("Correct the file, then run `{install}`.");
            vec![broken(format!("{shown} cannot be read: {error}."), fix)]
        }
        Ok((text, None)) if Syntax::USUAL.has_entry(&text) => {
            let key = client.syntax.servers_key();
            let what = format!("{shown} has the entry under 'mcpServers', but this client reads '{key}'.");
            vec![broken(what, format!("Run `{install}`."))]
        }
        Ok((_, None)) => Vec::new(),
        Ok((text, Some(entry))) => {
            let mut findings = vec![good(format!("The entry is in {shown}"))];
            if !client.allows_comments && !is_strict_json(&text) {
                let what = "The file has comments or trailing commas, which this client may refuse.";
                findings.push(doubtful(what, "Remove them."));
            }
            findings.extend(start::check(&InstalledEntry { client, places, entry, in_project }));
            findings
        }
    }
}

/// Claude Code keeps a project's private servers in the user's file, and prefers them.
fn check_local_entry(client: &'static Client, places: &Places) -> Vec<Finding> {
    let text = files::text_or_empty(&client.user_file(places));
    let Ok(Some(entry)) = client.syntax.entry_at(&text, &["projects", &places.project.to_string_lossy()]) else {
        return Vec::new();
    };
    let mut findings = vec![doubtful(
        "This project has a local entry, which wins over the others.",
        "If it is out of date, run `claude mcp remove -s local aleph`.",
    )];
    findings.extend(start::check(&InstalledEntry { client, places, entry, in_project: false }));
    findings
}

fn read_with_entry(path: &Path, syntax: Syntax) -> Result<(String, Option<Entry>), FileError> {
    let text = files::read(path)?.unwrap_or_default();
    let entry = syntax.entry(&text)?;
    Ok((text, entry))
}

fn is_strict_json(text: &str) -> bool {
    serde_json::from_str::<Value>(text.trim_start_matches(BOM)).is_ok()
}
