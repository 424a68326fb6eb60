//! Running another program to its end. Nothing that it starts outlives the run, or the server.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const MAX_OUTPUT_BYTES: u64 = 32 << 20;

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Writes `input` to the program and closes its stdin. Dropping the future kills it.
pub async fn run(mut command: Command, input: &[u8]) -> io::Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let _leash = super::command_reaper::mind(command.as_std_mut())?;
    let mut child = command.spawn()?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let (mut out, mut err) = (Vec::new(), Vec::new());
    // A program that fails may exit without reading; its status and output say why.
    let feed = async move { stdin.write_all(input).await.or(Ok(())) };
    let (.., status) = tokio::try_join!(feed, collect(stdout, &mut out), collect(stderr, &mut err), child.wait())?;
    let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Finished { status, stdout, stderr })
}

async fn collect(stream: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    let read = stream.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    if read as u64 == MAX_OUTPUT_BYTES { Err(io::Error::other("it printed more than 32 MiB")) } else { Ok(()) }
}
