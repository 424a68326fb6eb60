//! Running another program to its end. Nothing that it starts outlives the run, or the server.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};

use super::command_reaper;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Writes `input` to the program and closes its stdin. Dropping the future kills it.
pub async fn run(mut command: Command, input: &[u8]) -> io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let _kill_guard = command_reaper::supervise(command.as_std_mut())?;
    let mut child = command.spawn()?;
    let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let ((), stdout, stderr, status) =
        tokio::try_join!(feed(stdin, input), read_all(stdout), read_all(stderr), child.wait())?;
    Ok(Finished { status, stdout, stderr })
}

async fn feed(mut stdin: ChildStdin, input: &[u8]) -> io::Result<()> {
    // A program that fails may exit without reading; its status and output say why.
    let _ = stdin.write_all(input).await;
    Ok(())
}

async fn read_all(stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    if bytes.len() as u64 == MAX_OUTPUT_BYTES {
        return Err(io::Error::other("it printed more than 32 MiB"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
