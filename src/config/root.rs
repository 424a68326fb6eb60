//! Which folder is the workspace root, and who said so.

use std::path::{Path, PathBuf};

use super::env::Env;
use super::machine::Folders;

#[derive(Clone, Debug)]
pub struct Root {
    /// Absolute. It need not exist: the server still starts, and the guard explains.
    pub path: PathBuf,
    pub source: RootSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootSource {
    Flag,
    Variable,
    Detected,
    Configure,
}

impl RootSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flag => "--workspace-root",
            Self::Variable => "ALEPH_WORKSPACE_ROOT",
            Self::Detected => "detected",
            Self::Configure => "configure",
        }
    }
}

impl Root {
    pub fn find(flag: Option<&Path>, env: &Env, folders: &Folders) -> Self {
        let given = |path: &Path, source| {
            let path = folders.expand(path);
            Self { path: std::path::absolute(&path).unwrap_or(path), source }
        };
        if let Some(path) = flag {
            return given(path, RootSource::Flag);
        }
        if let Some(path) = env.path("ALEPH_WORKSPACE_ROOT") {
            return given(&path, RootSource::Variable);
        }
        let start = working_folder(env);
        Self { path: repository_of(&start).unwrap_or(&start).to_owned(), source: RootSource::Detected }
    }
}

/// Where the server was started. npm leaves that in `INIT_CWD`.
fn working_folder(env: &Env) -> PathBuf {
    let candidates = [env.path("PWD"), env.path("INIT_CWD"), std::env::current_dir().ok()];
    candidates.into_iter().flatten().find(|path| path.is_absolute() && path.is_dir()).unwrap_or_else(|| "/".into())
}

/// The nearest folder at or above `path` that holds `.git`.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_repository(folder))
}

pub fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}
