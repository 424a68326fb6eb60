//! Running a command in the workspace, with its output streamed into texts.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::git::GitGuard;
use super::{ActionError, grants};
use crate::config::values::WorkspaceMode;
use crate::config::{HostPython, Settings};
use crate::confine::CommandPolicy;
use crate::ingest::{self, IngestError, Ingested};
use crate::process::command_reaper::{self, KillGuard};
use crate::process::is_readable;
use crate::task::Task;
use crate::text::{Spool, Text, suffix};
use crate::wording::size;
use crate::workspace::{self, Checked};

const TICK: Duration = Duration::from_millis(20);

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

struct Captured {
    output: Ingested,
    was_cut_off: bool,
}

/// A command that is ready to start.
struct Prepared {
    command: Command,
    leash: KillGuard,
    temporary: TempDir,
    git: Option<Arc<GitGuard>>,
}

/// The words of a command line, split as a shell would split them, or handed to one.
pub fn argv(line: &str, use_shell: bool) -> Result<Vec<String>, ActionError> {
    let refuse = |why: &str| Err(ActionError::Refused(why.into()));
    if line.trim().is_empty() {
        return refuse("Empty command.");
    }
    if use_shell {
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        return Ok(vec![shell.into(), "-c".into(), line.into()]);
    }
    let Some(words) = shlex::split(line) else { return refuse("The command has a quote that is not closed.") };
    match (words.is_empty(), has_bare_operator(line.trim())) {
        (true, _) => refuse("Empty command."),
        (_, true) => refuse("The command uses shell syntax, such as | or >. Pass shell=true, or quote it."),
        _ => Ok(words),
    }
}

/// Passed on as part of an argument, an operator would silently do something else: `rm a; cat b`
/// would remove `b`.
fn has_bare_operator(line: &str) -> bool {
    let (mut chars, mut quote) = (line.chars(), None);
    while let Some(char) = chars.next() {
        match (char, quote) {
            ('\\', None | Some('"')) => drop(chars.next()),
            ('"' | '\'', None) => quote = Some(char),
            (_, Some(open)) if char == open => quote = None,
            ('|' | '&' | ';' | '<' | '>' | '`' | '\n', None) => return true,
            _ => {}
        }
    }
    false
}

/// A pipe that ends with the minder, even if a process that the minder could not kill still holds it.
struct Pipe<'a, P> {
    pipe: P,
    has_exited: &'a AtomicBool,
    /// What may still be read after the exit: more than a pipe holds.
    room: usize,
}

impl<P: Read + AsFd> Read for Pipe<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.room > 0 {
            let has_exited = self.has_exited.load(Ordering::Relaxed);
            if is_readable(&self.pipe, TICK)? {
                let read = self.pipe.read(buffer)?;
                self.room = self.room.saturating_sub(read * usize::from(has_exited));
                return Ok(read);
            } else if has_exited {
                break;
            }
        }
        Ok(0)
    }
}

impl Runner<'_> {
    /// The folder to run in, through the path guard.
    pub fn folder(&self, cwd: Option<&Path>) -> Result<Checked, ActionError> {
        let folder = workspace::check(self.settings, cwd.unwrap_or(Path::new(".")))?;
        if !folder.path.is_dir() {
            return Err(ActionError::Refused(format!("cwd '{}' is not a folder.", folder.named.display())));
        }
        Ok(folder)
    }

    pub fn run(&self, argv: Vec<String>, cwd: &Checked, timeout: Option<Duration>) -> Result<Finished, ActionError> {
        let timeout = timeout.or(self.settings.commands.timeout).unwrap_or(self.settings.timeout);
        let cannot_start = |error: io::Error| ActionError::Refused(explain_start(&argv[0], &error));
        let Prepared { mut command, leash, temporary: _temporary, git } =
            self.prepare(&argv, cwd).map_err(cannot_start)?;
        let started = Instant::now();
        let mut child = command.spawn().map_err(cannot_start)?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());

        let has_exited = AtomicBool::new(false);
        let mut leash = Some(leash);
        let (status, stdout, stderr, timed_out) = std::thread::scope(|scope| {
            let (stdout, stderr) =
                (scope.spawn(|| self.capture(stdout, &has_exited)), scope.spawn(|| self.capture(stderr, &has_exited)));
            let (exited, exit) = channel();
            scope.spawn(move || exited.send(child.wait()));
            let mut timed_out = false;
            let status = loop {
                match exit.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Timeout) if self.task.is_cancelled() => drop(leash.take()),
                    Err(RecvTimeoutError::Timeout) if started.elapsed() > timeout => {
                        timed_out |= leash.take().is_some()
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    ended => break ended.ok().and_then(Result::ok),
                }
            };
            has_exited.store(true, Ordering::Relaxed);
            let [stdout, stderr] = [stdout, stderr].map(|reader| reader.join().unwrap_or(Err(IngestError::Cancelled)));
            (status, stdout, stderr, timed_out)
        });
        let git_notices = git.as_deref().map(GitGuard::disable_new).unwrap_or_default();
        let (stdout, stderr) = (stdout?, stderr?);
        let was_cut_off = stdout.was_cut_off || stderr.was_cut_off;
        let (stdout, stderr) = (stdout.output, stderr.output);
        let has_dropped_escapes = stdout.report.has_dropped_escapes || stderr.report.has_dropped_escapes;
        let replaced = [("stdout", &stdout), ("stderr", &stderr)].map(|(name, output)| {
            let notice =
                |(line, _)| format!("Bytes that are not UTF-8 were replaced in {name}, first on line {}.", line + 1);
            output.replaced.map(notice)
        });
        let mut finished = Finished {
            exit_code: status.and_then(|status| status.code()).unwrap_or(128 + libc::SIGKILL),
            elapsed: started.elapsed(),
            cwd: cwd.path.clone(),
            stdout: Arc::new(stdout.text),
            stderr: Arc::new(stderr.text),
            notices: replaced.into_iter().flatten().collect(),
            argv,
            timed_out,
        };
        if has_dropped_escapes {
            finished.notices.push("Terminal colour and escape codes were dropped.".into());
        }
        finished.notices.extend(self.notices(&finished, timeout, was_cut_off));
        finished.notices.extend(git_notices);
        if leash.is_some_and(|leash| leash.left_processes()) {
            finished
                .notices
                .push("Background processes were ended with the command. To let them finish, add `wait`.".into());
        }
        Ok(finished)
    }

    /// The command, ready to start, with its private temporary folder.
    pub fn confined(&self, argv: &[String], cwd: &Checked) -> Result<(Command, KillGuard, TempDir), ActionError> {
        let cannot_start = |error: io::Error| ActionError::Refused(explain_start(&argv[0], &error));
        let Prepared { command, leash, temporary, .. } = self.prepare(argv, cwd).map_err(cannot_start)?;
        Ok((command, leash, temporary))
    }

    fn prepare(&self, argv: &[String], cwd: &Checked) -> io::Result<Prepared> {
        let temporary = crate::process::private_folder()?;
        let deny_network = self.settings.commands.deny_network;
        let mut policy = CommandPolicy { files: None, deny_network, workspace: Some(cwd.scope.clone()) };
        let mut git = None;
        let mut variables = Vec::new();
        if self.is_confined() {
            let temporary = temporary.path().canonicalize()?;
            let mut grants = grants::for_workspace(self.settings, self.python, &cwd.scope);
            let cache;
            (cache, variables) = grants::cache(self.settings, &cwd.scope, &temporary)?;
            variables.extend(["TMPDIR", "TMP", "TEMP"].map(|name| (name, temporary.clone())));
            variables.extend(grants::settings_without_secrets(self.settings, &temporary)?);
            grants.writable.extend([cache, temporary]);
            if !self.settings.commands.allow_git_config {
                git = Some(GitGuard::protect(&cwd.scope, &self.settings.folders, &mut grants));
            }
            policy.files = Some(grants);
        }
        let words = [&policy.launcher(), argv].concat();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&cwd.path)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.env_clear().envs(grants::variables(self.settings)).envs(variables).env("PWD", &cwd.path);
        let leash = command_reaper::mind(&mut command)?;
        policy.enforce(&mut command)?;
        Ok(Prepared { command, leash, temporary, git })
    }

    fn is_confined(&self) -> bool {
        self.settings.workspace_mode != WorkspaceMode::Any
    }

    /// At the size limit the pipe closes, which ends most programs.
    fn capture(&self, pipe: Option<impl Read + AsFd + Send>, has_exited: &AtomicBool) -> Result<Captured, IngestError> {
        let max_bytes = self.settings.max_file_size;
        let pipe = pipe.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        let mut limited = Pipe { pipe, has_exited, room: 2 << 20 }.take(max_bytes);
        let output = ingest::read_output(&mut limited, max_bytes, self.spool, self.task)?;
        Ok(Captured { output, was_cut_off: limited.limit() == 0 })
    }

    fn notices(&self, finished: &Finished, timeout: Duration, was_cut_off: bool) -> Vec<String> {
        let Finished { stdout, stderr, exit_code, .. } = finished;
        let complaints =
            [suffix(stderr.as_str(), 20_000), if *exit_code == 0 { "" } else { suffix(stdout.as_str(), 20_000) }];
        let says =
            |words: &[&str]| complaints.iter().any(|text| words.iter().any(|word| text.to_lowercase().contains(word)));
        let was_denied = says(&["permission denied", "eacces", "operation not permitted", "not a git repository"]);
        let met_read_only = says(&["read-only file system", "erofs"]);
        let met_git_protection = met_read_only
            || says(&["could not write config file", "update of config-file failed", "resource busy", "ebusy"]);
        let limit = self.settings.max_file_size;
        let notices = [
            (
                finished.timed_out,
                format!("Stopped at the time-out of {}s; timeout_seconds raises it.", timeout.as_secs_f64()),
            ),
            (was_cut_off, format!("The output was cut off at {} (--max-file-size).", size(limit))),
            (
                (was_denied || met_read_only) && self.is_confined(),
                "The sandbox keeps commands inside the workspace; $TMPDIR lasts for one command. The user can grant a \
                 path with --allow-read PATH or --allow-write PATH."
                    .into(),
            ),
            (
                met_git_protection && self.is_confined() && !self.settings.commands.allow_git_config,
                "Git's config and hooks are read-only, and its folders cannot be moved or removed. The user can lift \
                 that with --allow-git-config."
                    .into(),
            ),
            (self.settings.commands.deny_network && *exit_code != 0, "The network is off (--deny-network).".into()),
        ];
        notices.into_iter().filter_map(|(applies, notice)| applies.then_some(notice)).collect()
    }
}

pub fn explain_start(program: &str, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::Unsupported => {
            "Commands cannot be confined, because this kernel has no Landlock (Linux 5.13 or \
            later, with it enabled). The user can run them unconfined with --workspace-mode any."
                .into()
        }
        io::ErrorKind::NotFound => format!(
            "Command not found: '{program}'. For a shell built-in, pass shell=true; for a script, check its #! line."
        ),
        io::ErrorKind::PermissionDenied => format!(
            "Cannot run '{program}': permission denied. It is missing, not executable, or outside the sandbox, where \
             the user can grant it with --allow-read PATH."
        ),
        _ => format!("Cannot run '{program}': {error}."),
    }
}
