//! Running another program to its end. Nothing that it starts outlives the run, or the server.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

const MAX_OUTPUT_BYTES: u64 = 32 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Writes `input` to the program and closes its stdin. Dropping the future kills its process group.
pub async fn run(mut command: Command, input: &[u8]) -> io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: setsid is async-signal-safe. In a session of its own, the program has no terminal to seize.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command.spawn()?;
    let group = Watched::new(&child)?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let status = {
        // A program that fails may exit without reading; its status and output say why.
        let feed = async move { stdin.write_all(input).await.or(Ok(())) };
        let mut streams =
            std::pin::pin!(async { tokio::try_join!(feed, collect(stdout, &mut out), collect(stderr, &mut err)) });
        tokio::select! {
            closed = &mut streams => closed.and(Ok(&mut child))?.wait().await?,
            status = child.wait() => {
                // A child of the program may still hold the pipes open.
                drop(group);
                tokio::time::timeout(Duration::from_secs(1), streams).await.ok().transpose()?;
                status?
            }
        }
    };
    let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished { status, stdout, stderr })
}

async fn collect(stream: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    let read = stream.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    if read as u64 == MAX_OUTPUT_BYTES { Err(io::Error::other("it printed more than 32 MiB")) } else { Ok(()) }
}

/// A process group that is killed on drop, or by a tiny shell if the server dies first.
struct Watched {
    group: Pid,
    watcher: Option<Child>,
}

impl Watched {
    fn new(leader: &Child) -> io::Result<Self> {
        let id = leader.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        let mut watched = Self { group: id, watcher: None };
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", "read _; kill -s KILL -- -$0", &id.as_raw_nonzero().to_string()]).env_clear();
        watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        watched.watcher = Some(watcher.spawn()?);
        Ok(watched)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
        let _ = self.watcher.as_mut().map(Child::start_kill);
    }
}
