//! Starting a confined worker. One [`Launcher`] starts all those of a server, for cells and for jobs.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{OnceLock, Weak};

use super::protocol::{self, Attachment, Role, Start};
use super::worker::await_ready;
use super::worker::{Worker, WorkerGroup};
use crate::config::values::CheckpointMode;
use crate::config::{HostPython, Settings};
use crate::confine::{CommandPolicy, Grants, Policy, Protection, Route, worker_paths};
use crate::process::{Group, memory};
use crate::text::Spool;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{CANNOT_START}: {0}")]
    Confinement(io::Error),
    #[error("{CANNOT_START}: cannot run '{}': {error}", .python.display())]
    Spawn { python: PathBuf, error: io::Error },
    /// With the last line that it wrote to stderr.
    #[error("{CANNOT_START}: {}", .last_words.as_deref().unwrap_or("it did not answer"))]
    NoAnswer { last_words: Option<String> },
    #[error(
        "Cells are refused: this kernel has no Landlock and allows no private mount namespace, so a cell could read \
         any of the user's files. {ACCEPTING}"
    )]
    Unconfined,
    #[error(
        "The Python sandbox is refused: Aleph is installed in the workspace, where it may have been changed, and this \
         kernel has no Landlock. Install it elsewhere. {ACCEPTING}"
    )]
    InstalledInWorkspace,
}

const CANNOT_START: &str = "The Python sandbox could not start";
const ACCEPTING: &str =
    "The user can accept the risk with --allow-unconfined-cells or ALEPH_ALLOW_UNCONFINED_CELLS=true.";

/// What all the workers of one server have in common.
pub struct Launcher {
    pub python: HostPython,
    /// Folders that no grant may cover.
    private: Vec<PathBuf>,
    policy: OnceLock<Policy>,
    /// Set once the model may have changed files, which can include Aleph's own.
    boot_policy: OnceLock<CommandPolicy>,
    protection: OnceLock<Protection>,
    allows_unconfined_cells: bool,
    workspace: PathBuf,
    pub spool: Spool,
    pub max_memory: u64,
    pub max_text_bytes: u64,
    pub checkpoints: CheckpointMode,
    pub worker_lru: super::worker_lru::WorkerLru,
}

impl Launcher {
    pub fn new(python: HostPython, settings: &Settings, spool: Spool) -> Self {
        Self {
            python,
            private: settings.folders.home.iter().chain([&settings.root.path]).cloned().collect(),
            policy: OnceLock::new(),
            boot_policy: OnceLock::new(),
            protection: OnceLock::new(),
            allows_unconfined_cells: settings.allow_unconfined_cells,
            workspace: settings.root.path.clone(),
            spool,
            worker_lru: Default::default(),
            max_memory: settings.max_memory,
            max_text_bytes: settings.max_file_size,
            checkpoints: settings.checkpoints,
        }
    }

    /// What the first worker's probe saw, if one has started.
    pub fn protection(&self) -> Option<Protection> {
        self.protection.get().copied()
    }

    fn policy(&self) -> &Policy {
        self.policy.get_or_init(|| {
            let HostPython { package, site_packages, libraries, .. } = &self.python;
            let folders = libraries.iter().chain(site_packages).chain([package]);
            Policy::new(folders.cloned(), &self.private, self.max_memory)
        })
    }

    /// DuckDB opens a table by its descriptor's path, which leads into the spool.
    fn job_policy(&self) -> Policy {
        let mut policy = self.policy().clone();
        policy.readable.extend(self.spool.folders());
        policy.readable.extend(worker_paths::for_jobs());
        policy
    }

    /// Call it before the model first writes. If Aleph is installed inside the workspace, the model
    /// could rewrite the code that confines a worker, so from now on workers start confined.
    pub fn distrust_installation(&self) {
        self.boot_policy.get_or_init(|| {
            let mut readable = worker_paths::before_start(self.job_policy().readable);
            readable.extend(self.python_startup_files());
            let grants = Grants { readable, writable: vec!["/dev/null".into()], ..Grants::default() };
            CommandPolicy { files: Some(grants), deny_network: true, workspace: None }
        });
    }

    fn python_startup_files(&self) -> impl Iterator<Item = PathBuf> {
        let executable = &self.python.executable;
        let venv_config = executable.parent().map(|bin| bin.with_file_name("pyvenv.cfg"));
        [executable.clone()].into_iter().chain(venv_config).filter_map(|path| path.canonicalize().ok())
    }

    /// A worker for cells.
    pub fn start(&self) -> Result<WorkerGroup, StartError> {
        let group = self.start_under(Role::Cells, self.policy())?;
        let are_reads_confined = self.protection().is_some_and(|protection| protection.reads);
        if !are_reads_confined && !self.allows_unconfined_cells {
            return Err(StartError::Unconfined);
        }
        Ok(group)
    }

    /// A worker that will run no Python of the model's.
    pub fn start_for_jobs(&self) -> Result<WorkerGroup, StartError> {
        self.start_under(Role::Jobs, &self.job_policy())
    }

    fn confine_boot(&self, command: &mut Command) -> Result<(), StartError> {
        let Some(policy) = self.boot_policy.get() else { return Ok(()) };
        let Err(error) = policy.enforce(command) else { return Ok(()) };
        if error.kind() != io::ErrorKind::Unsupported {
            return Err(StartError::Confinement(error));
        }
        if self.is_installed_in_workspace() && !self.allows_unconfined_cells {
            return Err(StartError::InstalledInWorkspace);
        }
        Ok(())
    }

    fn is_installed_in_workspace(&self) -> bool {
        let workspace = Route::of(&self.workspace).end;
        let HostPython { executable, package, .. } = &self.python;
        [executable, package].into_iter().flat_map(|path| Route::of(path).steps).any(|step| step == workspace)
    }

    fn boot_command(&self) -> Command {
        let mut command = Command::new(&self.python.executable);
        // Without -S, a .pth file would run before the worker confines itself.
        command.args(["-I", "-S", "-B", "-X", "utf8"]).arg(self.python.package.join("_worker/boot.py"));
        command.current_dir("/").env_clear();
        command.envs([("OPENBLAS_NUM_THREADS", "1"), ("ARROW_DEFAULT_MEMORY_POOL", "system")]);
        // Huge pages: most of the time for making a large `str` is otherwise spent on page faults.
        command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        command
    }

    fn start_under(&self, role: Role, policy: &Policy) -> Result<WorkerGroup, StartError> {
        let mut command = self.boot_command();
        self.confine_boot(&mut command)?;
        let (mut processes, mut channel) = Group::spawn(command)
            .map_err(|error| StartError::Spawn { python: self.python.executable.clone(), error })?;

        let start = Start { role, policy, site_packages: &self.python.site_packages };
        let sent = protocol::send_request(&channel, &start, &Attachment::None);
        let Ok((pid, Some(protection))) = sent.and_then(|()| await_ready(&mut channel, &processes)) else {
            tracing::warn!(?role, "a worker did not start");
            let last_words = processes.last_words().lines().last().map(str::to_owned);
            return Err(StartError::NoAnswer { last_words });
        };
        tracing::debug!(?role, ?pid, "a worker started");
        self.protection.get_or_init(|| protection);
        memory::offer_to_kernel(pid);
        processes.stop_listening_to_stderr();
        Ok(WorkerGroup { processes, worker: Worker { channel, pid, bound: Weak::new() } })
    }
}
