//! Codex's TOML file.

use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, TomlError};

use super::{ENTRY_NAME, Entry, changed_keys, removed_keys};
use crate::setup::error::FileError;

pub(super) const SERVERS_KEY: &str = "mcp_servers";

pub(super) fn value(text: &str) -> Result<Value, FileError> {
    toml_edit::de::from_document(parse(text)?).map_err(|error| FileError::TomlValue(error.into()))
}

pub(super) fn edit(text: &str, old: &Entry, new: Option<&Entry>) -> Result<String, FileError> {
    let mut document = parse(text)?;
    let servers = document.entry(SERVERS_KEY).or_insert_with(table_without_header);
    let empty_entry = if servers.is_inline_table() { toml_edit::value(InlineTable::new()) } else { toml_edit::table() };
    let servers = servers.as_table_like_mut().ok_or(FileError::ServersNotATable)?;
    if let Some(new) = new {
        let own = servers.entry(ENTRY_NAME).or_insert(empty_entry);
        edit_table(own.as_table_like_mut().ok_or(FileError::EntryNotATable)?, old, new)?;
    } else if let Some(own) = servers.remove(ENTRY_NAME)
        && let Some(comments) = comments_above(&own)
    {
        // The library takes every comment above a table for the table's own.
        let trailing = format!("{comments}{}", document.trailing().as_str().unwrap_or_default());
        document.set_trailing(trailing);
    }
    Ok(with_line_ends_of(text, document.to_string()))
}

fn parse(text: &str) -> Result<DocumentMut, FileError> {
    text.parse().map_err(|error: TomlError| {
        let offset = error.span().map_or(0, |span| span.start.min(text.len()));
        let line = bytecount::count(&text.as_bytes()[..offset], b'\n') + 1;
        FileError::Toml { error: error.into(), line }
    })
}

fn edit_table(table: &mut dyn TableLike, old: &Entry, new: &Entry) -> Result<(), FileError> {
    for name in removed_keys(old, new) {
        table.remove(name);
    }
    for (name, value) in changed_keys(old, new) {
        let mut value = value.serialize(ValueSerializer::new())?;
        let item = table.entry(name).or_insert(Item::None);
        if let Some(old_value) = item.as_value() {
            // Its spacing and its comment.
            *value.decor_mut() = old_value.decor().clone();
        }
        *item = Item::Value(value);
    }
    Ok(())
}

fn table_without_header() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

fn comments_above(table: &Item) -> Option<&str> {
    let above = table.as_table()?.decor().prefix()?.as_str()?;
    above.contains('#').then_some(above)
}

fn with_line_ends_of(original: &str, edited: String) -> String {
    let has_only_crlf = original.contains("\r\n") && !original.replace("\r\n", "").contains('\n');
    if has_only_crlf { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited }
}
