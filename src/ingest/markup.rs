//! Whether HTML is a page to read, or source whose tags matter.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::config::repository_of;

/// Where a finished page may hold anything, such as an example of a template, and a picture its own title.
const VERBATIM: &str =
    r"<!--.*?-->|<script\b.*?</script|<style\b.*?</style|<pre\b.*?</pre|<code\b.*?</code|<svg\b.*?</svg";
const PAGE_TAG: &str = r"<(?:!doctype\s+html|html|head|title|body)[\s>]";
/// Jinja and Django; Mustache, Vue and Go; ERB and JSP; PHP; FreeMarker; Thymeleaf.
const TEMPLATE_TAG: &str = r"\{%[^%]*%\}|\{\{[^{}]+\}\}|<%|<\?(?:php|=)|<#[a-z]|\sth:[a-z]+=";

/// A whole page: neither a fragment nor a template.
pub fn is_page(html: &str) -> bool {
    static LANDMARKS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!("(?is-u){VERBATIM}|(?<page>{PAGE_TAG})|(?<template>{TEMPLATE_TAG})");
        Regex::new(&pattern).expect("a constant")
    });
    let mut has_page_tag = false;
    for landmark in LANDMARKS.captures_iter(html.as_bytes()) {
        if landmark.name("template").is_some() {
            return false;
        }
        has_page_tag |= landmark.name("page").is_some();
    }
    has_page_tag
}

pub fn is_in_work_tree(file: &Path) -> bool {
    file.canonicalize().is_ok_and(|file| repository_of(&file).is_some())
}
