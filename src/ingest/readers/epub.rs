//! An EPUB's chapters, in the order of its spine.

use std::fs::File;

use roxmltree::Document;

use super::html;
use crate::ingest::documents::package::{Package, Xml, beside, parse};
use crate::ingest::documents::{Damage, DocumentError, DocumentNotice, Draft};
use crate::text::PageKind;

const CONTAINER: &str = "META-INF/container.xml";
const ENCRYPTION: &str = "META-INF/encryption.xml";

pub fn read(file: File, draft: &mut Draft) -> Result<(), DocumentError> {
    let mut package = Package::new(file)?;
    let contents_part = contents_part(&mut package)?;
    let encrypted = encrypted_parts(&mut package)?;
    let contents = package.part(&contents_part)?;
    let contents = parse(&contents)?;

    let spine = contents.descendants().filter(|node| node.name() == "itemref");
    for id in spine.filter_map(|node| node.get("idref")) {
        match address_of(id, &contents).map(|address| beside(&contents_part, address)) {
            Some(part) if encrypted.contains(&part) => return Err(DocumentError::EncryptedEpub),
            Some(part) if package.has(&part) => html::read_xhtml(&package.part(&part)?, draft)?,
            _ => draft.note(DocumentNotice::MissingChapter(id)),
        }
        draft.end_page(PageKind::Chapter, None);
    }
    Ok(())
}

fn contents_part(package: &mut Package) -> Result<String, DocumentError> {
    let container = package.part(CONTAINER)?;
    let container = parse(&container)?;
    let address = container.descendants().find_map(|node| node.get("full-path")).ok_or(Damage::NoContents)?;
    Ok(beside("", address))
}

/// A book whose fonts alone are encrypted can be read.
fn encrypted_parts(package: &mut Package) -> Result<Vec<String>, DocumentError> {
    if !package.has(ENCRYPTION) {
        return Ok(Vec::new());
    }
    let encryption = package.part(ENCRYPTION)?;
    let encryption = parse(&encryption)?;
    let addresses = encryption.descendants().filter_map(|node| node.get("URI"));
    Ok(addresses.map(|address| beside("", address)).collect())
}

fn address_of<'a>(id: &str, contents: &'a Document<'_>) -> Option<&'a str> {
    contents.descendants().find(|node| node.name() == "item" && node.get("id") == Some(id))?.get("href")
}
