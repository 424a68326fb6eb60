//! The paths that ordinary work needs, and no more of the home folder than its toolchains.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::git;
use crate::config::{HostPython, Settings, is_secret_name};
use crate::confine::{Grants, granted_around};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /proc /sys /etc/resolv.conf \
    /home/linuxbrew /var/lib/dpkg /System /Library /private/etc /private/var/db /Applications/Xcode.app";
const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty";
/// Root could read these, as part of `/etc`.
const MACHINE_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/krb5.keytab \
    /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key";
/// Not all of `.cargo` or `.config/git`: both can hold credentials.
const IN_HOME: &str = ".rustup .cargo/config.toml .cargo/config .pyenv .nvm .volta .asdf .rbenv .sdkman .bun/bin \
    .deno/bin .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise .local/share/fnm \
    miniconda3 miniforge3 anaconda3 .conda/envs sdk .gitconfig .gitignore .gitignore_global .config/git/config \
    .config/git/ignore .config/git/attributes";
const TOOLCHAIN_VARIABLES: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR JAVA_HOME GOROOT CONDA_PREFIX VIRTUAL_ENV \
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS";
/// What a program in `PREFIX/bin` finds beside that folder.
const BESIDE_BIN: &str = "lib lib64 libexec include pyvenv.cfg";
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

/// A command's grants in `workspace`, besides its temporary folder and its cache.
pub fn for_workspace(settings: &Settings, python: &HostPython, workspace: &Path) -> Grants {
    let env = &settings.env;
    let paths = |names: &'static str| names.split_whitespace().map(PathBuf::from);
    let in_home = settings.folders.home.iter().flat_map(|home| paths(IN_HOME).map(|path| home.join(path)));
    let named = TOOLCHAIN_VARIABLES.split_whitespace().filter_map(|name| env.path(name));
    let base_bins =
        python.libraries.iter().filter(|folder| folder.ends_with("lib")).map(|lib| lib.with_file_name("bin"));
    let bins = std::env::split_paths(env.text("PATH").unwrap_or_default())
        .chain(base_bins.chain(python.executable.parent().map(Path::to_owned)))
        .filter(|folder| folder.is_absolute());
    let prefixes = bins.flat_map(|bin| {
        let beside = paths(BESIDE_BIN).filter(|_| bin.ends_with("bin")).map(|name| bin.with_file_name(name));
        // A version manager keeps its versions beside its shims.
        let manager = bin.parent().filter(|_| bin.ends_with("shims")).map(Path::to_owned);
        beside.chain(manager).chain([bin.clone()]).collect::<Vec<_>>()
    });
    let toolchains = paths(SYSTEM).chain(in_home).chain(named).chain(prefixes).chain(python.libraries.iter().cloned());
    let toolchains =
        toolchains.chain(users_cargo_config(settings)).chain(git::config::needed_by_git(&settings.folders, workspace));
    // What lies in the workspace is granted anyway, and a command could turn it into a symlink.
    let toolchains = toolchains.filter(|path| !path.starts_with(workspace) && !path.starts_with(&settings.root.path));
    let private: Vec<PathBuf> = settings.folders.home.iter().cloned().collect();

    let mut readable = granted_around(toolchains, &private);
    readable.extend(settings.commands.allow_read.iter().cloned());
    let mut writable: Vec<PathBuf> = paths(DEVICES).filter_map(|device| device.canonicalize().ok()).collect();
    writable.extend(
        settings
            .commands
            .allow_write
            .iter()
            .cloned()
            .chain([workspace.to_owned()])
            .chain(git::main_git_folder(workspace)),
    );
    let is_exposed =
        |secret: &PathBuf| secret.is_file() && rustix::fs::access(secret, rustix::fs::Access::READ_OK).is_ok();
    let is_granted = |secret: &PathBuf| settings.commands.allow_read.contains(secret);
    let hidden = paths(MACHINE_SECRETS).filter(|secret| is_exposed(secret) && !is_granted(secret)).collect();
    Grants { readable, writable, hidden, ..Grants::default() }
}

static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://([^/\s]*)@").expect("a constant"));

/// The environment, less its secrets.
pub fn variables(settings: &Settings) -> impl Iterator<Item = (&str, String)> {
    settings.env.inherited().filter_map(|(name, value)| {
        let names = |words: &[&str]| words.iter().any(|word| name.to_uppercase().contains(word));
        let has_password = USER_IN_URL.captures_iter(value).any(|url| url[1].contains(':'));
        match () {
            () if settings.commands.pass_env.iter().any(|passed| passed == name) => Some(value.into()),
            () if is_secret_name(name) || name.starts_with("ALEPH_") => None,
            // Without its proxy, a command would have no network at all.
            () if !has_password || name.to_uppercase().ends_with("_PROXY") => Some(value.into()),
            () => names(&["INDEX", "REGISTRY", "GOPROXY"]).then(|| USER_IN_URL.replace_all(value, "://").into_owned()),
        }
        .map(|value| (name, value))
    })
}

/// Copies of the package tools' settings, less their credentials. With no settings at all, a
/// private package's name would be looked up in the public registry.
pub fn settings_without_secrets(settings: &Settings, temporary: &Path) -> io::Result<Vec<(&'static str, PathBuf)>> {
    let mut variables = Vec::new();
    for (file, variable) in TOOL_SETTINGS {
        let Some(text) = settings.folders.home.as_ref().and_then(|home| std::fs::read_to_string(home.join(file)).ok())
        else {
            continue;
        };
        let without_secret = |line: &str| {
            let name = line.split('=').next()?.replace(|c: char| !c.is_alphanumeric(), "_");
            (!is_secret_name(&name)).then(|| format!("{}\n", USER_IN_URL.replace_all(line, "://")))
        };
        let copy = temporary.join(format!(".{variable}"));
        std::fs::write(&copy, text.lines().filter_map(without_secret).collect::<String>())?;
        variables.push((variable, copy));
    }
    Ok(variables)
}

fn users_cargo_config(settings: &Settings) -> Option<PathBuf> {
    let home = settings.env.path("CARGO_HOME").or_else(|| Some(settings.folders.home.as_ref()?.join(".cargo")))?;
    Some(home.join("config.toml")).filter(|config| config.is_file())
}

/// The workspace's own cache folder, so that a command cannot poison what other projects build
/// from. Without a cache folder, it lasts only as long as `temporary`.
pub fn cache(
    settings: &Settings,
    workspace: &Path,
    temporary: &Path,
) -> io::Result<(PathBuf, Vec<(&'static str, PathBuf)>)> {
    let digest = ring::digest::digest(&ring::digest::SHA256, workspace.as_os_str().as_encoded_bytes());
    let name = hex::encode(&digest.as_ref()[..12]);
    let make = |folder: PathBuf| crate::workspace::make_private_folder(&folder).and_then(|()| folder.canonicalize());
    let lasting = settings
        .folders
        .command_caches()
        .filter(|_| settings.may_keep_data())
        .and_then(|caches| make(caches.join(name)).ok());
    let folder = lasting.map_or_else(|| make(temporary.join("cache")), Ok)?;
    if let (Ok(()), Some(config)) = (std::fs::create_dir(folder.join("cargo")), users_cargo_config(settings)) {
        std::os::unix::fs::symlink(config, folder.join("cargo/config.toml"))?;
    }
    let variables =
        CACHE_VARIABLES.iter().map(|&(name, part)| (name, folder.join(part).components().collect())).collect();
    Ok((folder, variables))
}
