//! Running a command in the workspace, with its output streamed into texts.
//!
//! A `Runner` prepares a command's confinement, starts it under a reaper, and waits. The result is a `Finished`.

mod capture;
mod explain;
mod line;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use capture::{Captured, capture};
pub use line::argv;
use tempfile::TempDir;

use super::git::GitGuard;
use super::notices::CommandNotice;
use super::{ActionError, environment, grants};
use crate::config::values::WorkspaceMode;
use crate::config::{HostPython, Settings};
use crate::confine::CommandPolicy;
use crate::ingest::IngestError;
use crate::process::command_reaper::{self, KillGuard};
use crate::process::{exit_code_for_signal, private_folder};
use crate::task::Task;
use crate::text::{Spool, Text};
use crate::workspace::{self, Checked};

/// How soon a cancel or the time-out is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Runner<'a> {
    pub settings: &'a Settings,
    pub python: &'a HostPython,
    pub spool: &'a Spool,
    pub task: &'a Task,
}

pub struct Finished {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// As a shell gives it: 128 plus the signal, for a command that a signal ended.
    pub exit_code: i32,
    pub timed_out: bool,
    pub elapsed: Duration,
    pub stdout: Arc<Text>,
    pub stderr: Arc<Text>,
    pub notices: Vec<String>,
}

/// A command that is ready to start.
pub struct Prepared {
    pub command: Command,
    pub kill_guard: KillGuard,
    pub temporary: TempDir,
    git_guard: Option<Arc<GitGuard>>,
}

struct Exit {
    code: i32,
    timed_out: bool,
    left_processes: bool,
}

struct Ended {
    exit: Exit,
    stdout: Captured,
    stderr: Captured,
}

impl Runner<'_> {
    /// The folder to run in, through the path guard.
    pub fn folder(&self, cwd: Option<&Path>) -> Result<Checked, ActionError> {
        let folder = workspace::check(self.settings, cwd.unwrap_or(Path::new(".")))?;
        if !folder.path.is_dir() {
            return Err(ActionError::CwdNotAFolder(folder.named));
        }
        Ok(folder)
    }

    pub fn run(&self, argv: Vec<String>, cwd: &Checked, timeout: Option<Duration>) -> Result<Finished, ActionError> {
        let timeout = timeout.or(self.settings.commands.timeout).unwrap_or(self.settings.timeout);
        let cannot_start = |error| ActionError::starting(&argv[0], &error);
        let mut prepared = self.prepare(&argv, cwd).map_err(cannot_start)?;
        let started = Instant::now();
        let child = prepared.command.spawn().map_err(cannot_start)?;
        let ended = self.follow(child, prepared.kill_guard, timeout);
        // Even if its output was lost, the command may have left hooks.
        let git_notices = prepared.git_guard.as_deref().map(GitGuard::disable_new).unwrap_or_default();
        let ended = ended?;
        let elapsed = started.elapsed();
        tracing::debug!(exit_code = ended.exit.code, timed_out = ended.exit.timed_out, ?elapsed, "a command ended");

        let mut notices = explain::notices(self, &ended, timeout);
        notices.extend(git_notices);
        if ended.exit.left_processes {
            notices.push(CommandNotice::BackgroundEnded);
        }
        Ok(Finished {
            argv,
            cwd: cwd.path.clone(),
            exit_code: ended.exit.code,
            timed_out: ended.exit.timed_out,
            elapsed,
            stdout: Arc::new(ended.stdout.output.text),
            stderr: Arc::new(ended.stderr.output.text),
            notices: notices.iter().map(ToString::to_string).collect(),
        })
    }

    /// Reads both outputs until the command ends.
    fn follow(&self, mut child: Child, kill_guard: KillGuard, timeout: Duration) -> Result<Ended, IngestError> {
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let has_exited = AtomicBool::new(false);
        thread::scope(|scope| {
            let stdout = scope.spawn(|| capture(self, stdout, &has_exited));
            let stderr = scope.spawn(|| capture(self, stderr, &has_exited));
            let (sender, status) = channel();
            scope.spawn(move || sender.send(child.wait().ok()));
            let exit = self.wait(&status, kill_guard, timeout);
            has_exited.store(true, Ordering::Relaxed);
            let stdout = stdout.join().unwrap_or(Err(IngestError::Cancelled));
            let stderr = stderr.join().unwrap_or(Err(IngestError::Cancelled));
            Ok(Ended { exit, stdout: stdout?, stderr: stderr? })
        })
    }

    /// Kills the command at a cancel or at the time-out.
    fn wait(&self, status: &Receiver<Option<ExitStatus>>, kill_guard: KillGuard, timeout: Duration) -> Exit {
        let started = Instant::now();
        loop {
            let received = status.recv_timeout(POLL_INTERVAL);
            if received != Err(RecvTimeoutError::Timeout) {
                let code = exit_code(received.ok().flatten());
                return Exit { code, timed_out: false, left_processes: kill_guard.left_processes() };
            }
            let is_cancelled = self.task.is_cancelled();
            if is_cancelled || started.elapsed() > timeout {
                drop(kill_guard);
                let code = exit_code(status.recv().ok().flatten());
                return Exit { code, timed_out: !is_cancelled, left_processes: false };
            }
        }
    }

    /// For a program that runs on. Nothing new is disabled for git at its end, since the user may have made it.
    pub fn confined(&self, argv: &[String], cwd: &Checked) -> Result<Prepared, ActionError> {
        let prepared = self.prepare(argv, cwd).map_err(|error| ActionError::starting(&argv[0], &error))?;
        Ok(Prepared { git_guard: None, ..prepared })
    }

    fn prepare(&self, argv: &[String], cwd: &Checked) -> io::Result<Prepared> {
        let settings = self.settings;
        let temporary = private_folder()?;
        let deny_network = settings.commands.deny_network;
        let mut policy = CommandPolicy { files: None, deny_network, workspace: Some(cwd.scope.clone()) };
        let mut git_guard = None;
        let mut path_variables = Vec::new();
        if self.is_confined() {
            let temporary = temporary.path().canonicalize()?;
            let cache = environment::cache_folder(settings, &cwd.scope, &temporary)?;
            path_variables = environment::path_variables(settings, &cache, &temporary)?;
            let mut grants = grants::for_workspace(settings, self.python, &cwd.scope);
            grants.writable.extend([cache, temporary]);
            if !settings.commands.allow_git_config {
                git_guard = Some(GitGuard::protect(&cwd.scope, &settings.folders, &mut grants));
            }
            policy.files = Some(grants);
        }

        let words = [&policy.launcher(), argv].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&cwd.path);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().envs(environment::inherited(settings)).envs(path_variables).env("PWD", &cwd.path);
        let kill_guard = command_reaper::supervise(&mut command)?;
        policy.enforce(&mut command)?;
        Ok(Prepared { command, kill_guard, temporary, git_guard })
    }

    fn is_confined(&self) -> bool {
        self.settings.workspace_mode != WorkspaceMode::Any
    }
}

/// The reaper passes the command's code on. It has none only if it was killed itself.
fn exit_code(status: Option<ExitStatus>) -> i32 {
    status.and_then(|status| status.code()).unwrap_or(exit_code_for_signal(libc::SIGKILL))
}
