//! The paths that ordinary work needs, and no more of the home folder than its toolchains.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::environment::users_cargo_config;
use super::git;
use crate::config::{HostPython, Settings};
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

/// A command's grants in `workspace`, besides its temporary folder and its cache.
pub fn for_workspace(settings: &Settings, python: &HostPython, workspace: &Path) -> Grants {
    let mut toolchains = toolchains(settings, python);
    toolchains.extend(git::config::needed_by_git(&settings.folders, workspace));
    // What lies in the workspace is granted anyway, and a command could turn it into a symlink.
    toolchains.retain(|path| !path.starts_with(workspace) && !path.starts_with(&settings.root.path));
    let mut readable = granted_around(toolchains.into_iter(), settings.folders.home.as_slice());
    readable.extend(settings.commands.allow_read.iter().cloned());

    let mut writable: Vec<PathBuf> = paths(DEVICES).filter_map(|device| device.canonicalize().ok()).collect();
    writable.extend(settings.commands.allow_write.iter().cloned());
    writable.push(workspace.to_owned());
    writable.extend(git::main_git_folder(workspace));

    Grants { readable, writable, hidden: exposed_secrets(settings), ..Grants::default() }
}

/// Where programs and their libraries may be. Most of these do not exist.
fn toolchains(settings: &Settings, python: &HostPython) -> BTreeSet<PathBuf> {
    let mut toolchains: BTreeSet<PathBuf> = paths(SYSTEM).map(Path::to_owned).collect();
    if let Some(home) = &settings.folders.home {
        toolchains.extend(paths(IN_HOME).map(|path| home.join(path)));
    }
    toolchains.extend(TOOLCHAIN_VARIABLES.split_whitespace().filter_map(|name| settings.env.path(name)));
    for folder in program_folders(settings, python) {
        if folder.ends_with("bin") {
            toolchains.extend(paths(BESIDE_BIN).map(|name| folder.with_file_name(name)));
        }
        // A version manager keeps its versions beside its shims.
        if folder.ends_with("shims") {
            toolchains.extend(folder.parent().map(Path::to_owned));
        }
        toolchains.insert(folder);
    }
    toolchains.extend(python.libraries.iter().cloned());
    toolchains.extend(users_cargo_config(settings));
    toolchains
}

/// Those on `PATH`, and those of Aleph's own Python.
fn program_folders(settings: &Settings, python: &HostPython) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = split_paths(settings.env.text("PATH").unwrap_or_default()).collect();
    for library in python.libraries.iter().filter(|folder| folder.ends_with("lib")) {
        folders.push(library.with_file_name("bin"));
    }
    folders.extend(python.executable.parent().map(Path::to_owned));
    folders.retain(|folder| folder.is_absolute());
    folders
}

/// The machine's secrets that this user can read and has not granted.
fn exposed_secrets(settings: &Settings) -> Vec<PathBuf> {
    let readable = paths(MACHINE_SECRETS).filter(|&secret| access(secret, Access::READ_OK).is_ok() && secret.is_file());
    readable.map(Path::to_owned).filter(|secret| !settings.commands.allow_read.contains(secret)).collect()
}

fn paths(list: &str) -> impl Iterator<Item = &Path> {
    list.split_whitespace().map(Path::new)
}
