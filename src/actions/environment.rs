//! A command's variables, and the cache and the copies of settings that they point to.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use ring::digest::{SHA256, digest};

use crate::config::{Settings, is_secret_name};
use crate::workspace::make_private_folder;

/// A workspace's cache is named by this much of the hash of its path.
const CACHE_NAME_BYTES: usize = 12;
const TEMPORARY_VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];
/// Each with its place in the cache.
const CACHE_VARIABLES: [(&str, &str); 8] = [
    ("XDG_CACHE_HOME", "."),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
];

/// Settings that name a registry, and the variable that points a tool at another copy of them.
const TOOL_SETTINGS: [(&str, &str); 4] = [
    (".npmrc", "npm_config_userconfig"),
    (".pip/pip.conf", "PIP_CONFIG_FILE"),
    (".config/pip/pip.conf", "PIP_CONFIG_FILE"),
    (".config/go/env", "GOENV"),
];

/// In the name of a variable, these mark the address of a package index.
const INDEX_WORDS: [&str; 3] = ["INDEX", "REGISTRY", "GOPROXY"];

static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://([^/\s]*)@").expect("a constant"));

/// The server's environment, less its secrets.
pub fn inherited(settings: &Settings) -> impl Iterator<Item = (&str, String)> {
    settings.env.inherited().filter_map(|(name, value)| Some((name, shown_value(settings, name, value)?)))
}

/// `None` if the command must not see the variable.
fn shown_value(settings: &Settings, name: &str, value: &str) -> Option<String> {
    if settings.commands.pass_env.iter().any(|passed| passed == name) {
        return Some(value.into());
    }
    if is_secret_name(name) || name.starts_with("ALEPH_") {
        return None;
    }
    let has_password = USER_IN_URL.captures_iter(value).any(|url| url[1].contains(':'));
    let name = name.to_uppercase();
    // Without its proxy, a command would have no network at all.
    if !has_password || name.ends_with("_PROXY") {
        Some(value.into())
    } else if INDEX_WORDS.iter().any(|word| name.contains(word)) {
        Some(without_users(value))
    } else {
        None
    }
}

fn without_users(text: &str) -> String {
    USER_IN_URL.replace_all(text, "://").into_owned()
}

/// The variables that lead a confined command to folders that it can write, and to settings that it can read.
pub fn path_variables(settings: &Settings, cache: &Path, temporary: &Path) -> io::Result<Vec<(&'static str, PathBuf)>> {
    let mut variables = Vec::new();
    for (variable, place) in CACHE_VARIABLES {
        // Going through the components drops a final `.`.
        variables.push((variable, cache.join(place).components().collect()));
    }
    for variable in TEMPORARY_VARIABLES {
        variables.push((variable, temporary.to_owned()));
    }
    let Some(home) = &settings.folders.home else { return Ok(variables) };
    // With no settings at all, a private package's name would be looked up in the public registry.
    for (file, variable) in TOOL_SETTINGS {
        let Ok(text) = fs::read_to_string(home.join(file)) else { continue };
        let copy = temporary.join(format!(".{variable}"));
        fs::write(&copy, without_credentials(&text))?;
        variables.push((variable, copy));
    }
    Ok(variables)
}

/// `tool_settings` has a `name = value` on each line.
fn without_credentials(tool_settings: &str) -> String {
    let mut kept = String::new();
    for line in tool_settings.lines() {
        let name = line.split('=').next().unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "_");
        if !is_secret_name(&name) {
            kept.push_str(&without_users(line));
            kept.push('\n');
        }
    }
    kept
}

pub fn users_cargo_config(settings: &Settings) -> Option<PathBuf> {
    let home = settings.env.path("CARGO_HOME").or_else(|| Some(settings.folders.home.as_ref()?.join(".cargo")))?;
    let config = home.join("config.toml");
    config.is_file().then_some(config)
}

/// The workspace's own cache folder, so that a command cannot poison what other projects build
/// from. If none can be kept, it lasts only as long as `temporary`.
pub fn cache_folder(settings: &Settings, workspace: &Path, temporary: &Path) -> io::Result<PathBuf> {
    let folder = match lasting_cache_folder(settings, workspace) {
        Some(folder) => folder,
        None => make_and_resolve(&temporary.join("cache"))?,
    };
    let is_new = fs::create_dir(folder.join("cargo")).is_ok();
    if is_new && let Some(config) = users_cargo_config(settings) {
        symlink(config, folder.join("cargo/config.toml"))?;
    }
    Ok(folder)
}

fn lasting_cache_folder(settings: &Settings, workspace: &Path) -> Option<PathBuf> {
    if !settings.may_keep_data() {
        return None;
    }
    let hash = digest(&SHA256, workspace.as_os_str().as_encoded_bytes());
    let name = hex::encode(&hash.as_ref()[..CACHE_NAME_BYTES]);
    make_and_resolve(&settings.folders.command_caches()?.join(name)).ok()
}

fn make_and_resolve(folder: &Path) -> io::Result<PathBuf> {
    make_private_folder(folder)?;
    folder.canonicalize()
}
