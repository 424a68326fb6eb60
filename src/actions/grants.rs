//! The paths that ordinary work needs, and no more of the home folder than its toolchains.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::config::{HostPython, Settings};
use crate::confine::{Grants, granted_around};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /proc /sys /etc/resolv.conf \
    /home/linuxbrew /var/lib/dpkg /System /Library /private/etc /private/var/db /Applications/Xcode.app";
/// Process pools need `/dev/shm` for their locks.
const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/shm";
/// Not all of `.cargo` or `.config/git`: both can hold credentials.
const IN_HOME: &str = ".rustup .cargo/config.toml .cargo/config .pyenv .nvm .volta .asdf .rbenv .sdkman .bun/bin \
    .deno/bin .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise .local/share/fnm \
    miniconda3 miniforge3 anaconda3 .conda/envs sdk .gitconfig .gitignore .gitignore_global .config/git/config \
    .config/git/ignore .config/git/attributes";
const TOOLCHAIN_VARIABLES: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR JAVA_HOME GOROOT CONDA_PREFIX VIRTUAL_ENV \
    SSL_CERT_FILE NODE_EXTRA_CA_CERTS";
/// What a program in `PREFIX/bin` finds beside that folder.
const BESIDE_BIN: &str = "lib lib64 libexec include pyvenv.cfg";
const CACHE_VARIABLES: [(&str, &str); 7] = [
    ("XDG_CACHE_HOME", "."),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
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
        beside.chain([bin.clone()]).collect::<Vec<_>>()
    });
    let toolchains = paths(SYSTEM).chain(in_home).chain(named).chain(prefixes).chain(python.libraries.iter().cloned());
    let toolchains = toolchains.chain(users_cargo_config(settings));
    // What lies in the workspace is granted anyway, and a command could turn it into a symlink.
    let toolchains = toolchains.filter(|path| !path.starts_with(workspace) && !path.starts_with(&settings.root.path));
    let private: Vec<PathBuf> = settings.folders.home.iter().cloned().collect();

    let mut readable = granted_around(toolchains, &private);
    readable.extend(settings.commands.allow_read.iter().cloned());
    let mut writable: Vec<PathBuf> = paths(DEVICES).filter_map(|device| device.canonicalize().ok()).collect();
    writable.extend(
        settings.commands.allow_write.iter().cloned().chain([workspace.to_owned()]).chain(main_git_folder(workspace)),
    );
    Grants { readable, writable }
}

/// For a linked worktree, the `.git` folder that holds its objects. A command can rewrite the `.git`
/// file, so that is believed only if the folder that it names points back.
fn main_git_folder(worktree: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let is_plain = file.symlink_metadata().ok().filter(|kind| kind.is_file() && kind.len() < 8192);
        let text = is_plain.and_then(|_| std::fs::read_to_string(file).ok())?;
        file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let link = worktree.join(".git");
    let entry = follow(&link, "gitdir:").filter(|entry| !entry.starts_with(worktree))?;
    let main = entry.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    (follow(&entry.join("gitdir"), "")? == link && main.join("objects").is_dir()).then(|| main.to_owned())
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
    let name: String = digest.as_ref()[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    let make = |folder: PathBuf| {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| folder.canonicalize())
    };
    let lasting = settings.folders.cache.as_ref().and_then(|cache| make(cache.join("workspaces").join(name)).ok());
    let folder = lasting.map_or_else(|| make(temporary.join("cache")), Ok)?;
    if let (Ok(()), Some(config)) = (std::fs::create_dir(folder.join("cargo")), users_cargo_config(settings)) {
        std::os::unix::fs::symlink(config, folder.join("cargo/config.toml"))?;
    }
    let variables =
        CACHE_VARIABLES.iter().map(|&(name, part)| (name, folder.join(part).components().collect())).collect();
    Ok((folder, variables))
}
