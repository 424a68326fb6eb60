//! Reading and editing Aleph's [`Entry`] in a client's file, in that file's [`Syntax`]. Every other byte is left alone.

mod json;
mod toml;

use serde_json::{Map, Value};

use super::error::FileError;

pub type Entry = Map<String, Value>;

pub const ENTRY_NAME: &str = "aleph";
pub const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// With the key of the servers.
    Json(&'static str),
    Toml,
}

impl Syntax {
    /// That of most clients.
    pub const USUAL: Self = Self::Json("mcpServers");

    pub fn servers_key(self) -> &'static str {
        match self {
            Self::Json(key) => key,
            Self::Toml => toml::SERVERS_KEY,
        }
    }

    pub fn has_entry(self, text: &str) -> bool {
        matches!(self.entry(text), Ok(Some(_)))
    }

    pub fn entry(self, text: &str) -> Result<Option<Entry>, FileError> {
        self.entry_at(text, &[])
    }

    /// The same, in the object that these keys lead to.
    pub fn entry_at(self, text: &str, keys: &[&str]) -> Result<Option<Entry>, FileError> {
        let text = text.trim_start_matches(BOM);
        let document = match self {
            Self::Json(_) => json::value(text)?,
            Self::Toml => toml::value(text)?,
        };
        if !document.is_object() {
            return Err(FileError::NotAnObject);
        }
        let servers_key = self.servers_key();
        let parent = keys.iter().fold(&document, |object, key| &object[key]);
        let Some(servers) = parent.get(servers_key) else { return Ok(None) };
        let servers = servers.as_object().ok_or(FileError::ServersNotAnObject { servers_key })?;
        match servers.get(ENTRY_NAME) {
            None => Ok(None),
            Some(Value::Object(entry)) => Ok(Some(entry.clone())),
            Some(_) => Err(FileError::EntryNotAnObject { servers_key }),
        }
    }

    /// `text` with this entry, or with none. Only the keys that differ are touched.
    pub fn with_entry(self, text: &str, entry: Option<&Entry>) -> Result<String, FileError> {
        let old = self.entry(text)?;
        if old.as_ref() == entry {
            return Ok(text.to_owned());
        }
        let old = old.unwrap_or_default();
        let bom = if text.starts_with(BOM) { BOM } else { "" };
        let body = &text[bom.len()..];
        let edited = match self {
            Self::Json(servers_key) => json::edit(body, servers_key, &old, entry)?,
            Self::Toml => toml::edit(body, &old, entry)?,
        };
        // With a key that stands twice, the edit and the client could each take another.
        if self.entry(&edited)?.as_ref() != entry {
            return Err(FileError::DuplicateKey { servers_key: self.servers_key() });
        }
        Ok(format!("{bom}{edited}"))
    }
}

fn removed_keys<'a>(old: &'a Entry, new: &'a Entry) -> impl Iterator<Item = &'a String> {
    old.keys().filter(|&name| !new.contains_key(name))
}

/// With their new values. Added keys count too.
fn changed_keys<'a>(old: &'a Entry, new: &'a Entry) -> impl Iterator<Item = (&'a String, &'a Value)> {
    new.iter().filter(|&(name, value)| old.get(name) != Some(value))
}
