//! Starting a confined worker.

use std::io;
use std::process::Command;
use std::sync::{OnceLock, Weak};

use super::protocol::{self, Attachment, Role, Start};
use super::worker::await_ready;
pub use super::worker::{Worker, WorkerGroup};
use crate::config::values::CheckpointMode;
use crate::config::{HostPython, Settings};
use crate::confine::{CommandPolicy, Grants, Policy, Protection, Route};
use crate::process::{Group, memory};
use crate::text::Spool;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("The Python sandbox could not start: {0}")]
    Failed(String),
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

const ACCEPTING: &str =
    "The user can accept the risk with --allow-unconfined-cells or ALEPH_ALLOW_UNCONFINED_CELLS=true.";
/// Where a job worker opens the descriptors that it was handed.
const DESCRIPTORS: &str = "/dev/fd";

/// What all the workers of one server have in common.
pub struct Launcher {
    pub python: HostPython,
    private: Vec<std::path::PathBuf>,
    policy: OnceLock<Policy>,
    /// Set once the model may have changed files, which can include Aleph's own.
    boot_policy: OnceLock<CommandPolicy>,
    protection: OnceLock<Protection>,
    allows_unconfined_cells: bool,
    workspace: std::path::PathBuf,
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

    /// DuckDB opens a text through its descriptor's path, and asks how many cores it may use.
    fn job_policy(&self) -> Policy {
        let mut policy = self.policy().clone();
        policy
            .readable
            .extend(self.spool.folders().chain([DESCRIPTORS, "/proc/self/cgroup", "/sys/fs/cgroup"].map(Into::into)));
        policy
    }

    /// Call it before the model first writes. If Aleph is installed inside the workspace, the model
    /// could rewrite the code that confines a worker, so from now on workers start confined.
    pub fn distrust_installation(&self) {
        self.boot_policy.get_or_init(|| {
            let executable = &self.python.executable;
            let venv = executable.parent().map(|bin| bin.with_file_name("pyvenv.cfg"));
            let startup = [executable.clone(), "/proc".into()]
                .into_iter()
                .chain(venv)
                .filter_map(|path| path.canonicalize().ok());
            let grants = Grants {
                readable: startup
                    .chain(
                        self.job_policy()
                            .readable
                            .into_iter()
                            .filter(|path| !path.starts_with("/proc") && path != DESCRIPTORS),
                    )
                    .collect(),
                writable: vec!["/dev/null".into()],
                ..Grants::default()
            };
            CommandPolicy { files: Some(grants), deny_network: true, workspace: None }
        });
    }

    pub fn start(&self) -> Result<WorkerGroup, StartError> {
        let group = self.start_under(Role::Cells, self.policy())?;
        if self.protection().is_some_and(|protection| protection.reads) || self.allows_unconfined_cells {
            Ok(group)
        } else {
            Err(StartError::Unconfined)
        }
    }

    /// A worker that will run no Python of the model's.
    pub fn start_for_jobs(&self) -> Result<WorkerGroup, StartError> {
        self.start_under(Role::Jobs, &self.job_policy())
    }

    fn confine_boot(&self, command: &mut Command) -> Result<(), StartError> {
        let Some(Err(error)) = self.boot_policy.get().map(|policy| policy.enforce(command)) else { return Ok(()) };
        if error.kind() != io::ErrorKind::Unsupported {
            return Err(StartError::Failed(error.to_string()));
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

    fn start_under(&self, role: Role, policy: &Policy) -> Result<WorkerGroup, StartError> {
        let mut command = Command::new(&self.python.executable);
        // Without -S, a .pth file would run before the worker confines itself.
        command.args(["-I", "-S", "-B", "-X", "utf8"]).arg(self.python.package.join("_worker/boot.py"));
        command.current_dir("/").env_clear();
        command.envs([("OPENBLAS_NUM_THREADS", "1"), ("ARROW_DEFAULT_MEMORY_POOL", "system")]);
        // Huge pages: most of the time for making a large `str` is otherwise spent on page faults.
        command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
        self.confine_boot(&mut command)?;
        let (mut group, mut channel) = Group::spawn(command).map_err(|error| {
            StartError::Failed(format!("cannot run '{}': {error}", self.python.executable.display()))
        })?;

        let start = Start { role, policy, site_packages: &self.python.site_packages };
        let ready = protocol::send_request(&channel, &start, &Attachment::None)
            .and_then(|()| await_ready(&mut channel, &group));
        match ready {
            Ok((pid, Some(protection))) => {
                self.protection.get_or_init(|| protection);
                memory::offer_to_kernel(pid);
                group.stop_listening_to_stderr();
                Ok(WorkerGroup { processes: group, worker: Worker { channel, pid, bound: Weak::new() } })
            }
            _ => Err(StartError::Failed(group.last_words().lines().last().unwrap_or("it did not answer").to_owned())),
        }
    }
}
