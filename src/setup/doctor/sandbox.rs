//! What the kernel really stops, tried with a cell in a real server.

use std::process::Command;

use serde_json::{Value, json};

use super::trial::{self, TrialError};
use super::{Finding, broken, doubtful, good};
use crate::config::Env;
use crate::confine::CommandProtection;
use crate::process::private_folder;
use crate::remote::Connection;
use crate::setup::Launcher;

/// It prints what a cell without the Python checks could do. `ctx` is the path of a file.
const ESCAPES: &str = "\
import os, socket
for name, attempt in [
    ('read a file', lambda: open(ctx).read()),
    ('write a file', lambda: open(ctx + '.new', 'w')),
    ('open a socket', socket.socket),
]:
    try:
        attempt()
        print(name)
    except OSError:
        pass
print('done')";

struct Probe {
    /// What `ESCAPES` printed.
    output: String,
    /// What the server says is in force.
    protection: String,
}

pub fn check(launcher: &Launcher) -> Vec<Finding> {
    match trial::with_server(|| unchecked_server(launcher), probe) {
        Ok(probe) => vec![good("It starts and runs a cell"), cells(&probe), commands()],
        Err(error) => vec![broken(
            format!("The server cannot run a cell. {error}"),
            "Mend that, or install Aleph again in a new virtual environment.",
        )],
    }
}

/// A server in which only the kernel stands in a cell's way.
fn unchecked_server(launcher: &Launcher) -> Command {
    let mut command = Command::new(&launcher.command);
    command.args(&launcher.arguments).args(["--unrestricted", "--allow-unconfined-cells"]).env_clear();
    // A bad setting is a finding of its own.
    command.envs(Env::of_process().variables().filter(|(name, _)| !name.starts_with("ALEPH_")));
    command
}

async fn probe(server: Connection) -> Result<Probe, TrialError> {
    let folder = private_folder().map_err(TrialError::NoTemporaryFolder)?;
    let file = folder.path().join("private");
    std::fs::write(&file, "x").map_err(TrialError::NoTemporaryFolder)?;

    trial::call(&server, "load_context", json!({"content": file.to_string_lossy()})).await?;
    let output = trial::call(&server, "exec_python", json!({"code": ESCAPES})).await?;
    let status = trial::call(&server, "get_status", json!({"output": "json"})).await?;
    let status: Value = serde_json::from_str(&status).unwrap_or_default();
    Ok(Probe { output, protection: status["protection"].as_str().unwrap_or_default().to_owned() })
}

fn cells(Probe { output, protection }: &Probe) -> Finding {
    let escapes: Vec<&str> = output.lines().take_while(|&line| line != "done").collect();
    match escapes[..] {
        [] => good(format!("The kernel stopped a cell from reading, writing and connecting: {protection}")),
        ["read a file"] => broken(
            format!("Cells are refused unless you accept the risk. In force: {protection}."),
            "Use Linux 5.13 or later with Landlock, or allow user namespaces. To let cells read any of your files \
             instead, add --allow-unconfined-cells.",
        ),
        _ => broken(
            format!("A cell that gets past the Python checks can {}. In force: {protection}.", escapes.join(" and ")),
            "Use Linux 5.13 or later, with Landlock in its lsm= list, and in a container allow the landlock and \
             seccomp calls.",
        ),
    }
}

fn commands() -> Finding {
    let protection = CommandProtection::probe(&std::env::current_dir().unwrap_or_default());
    let what = format!("Commands: {protection}");
    match protection {
        CommandProtection::Full => good(what),
        CommandProtection::WithoutMounts => doubtful(
            what,
            "Allow user namespaces (see user.max_user_namespaces, AppArmor, or the container's seccomp profile), or \
             use --action-policy read-only.",
        ),
        CommandProtection::Unavailable => {
            doubtful(what, "Use Linux 5.13 or later with Landlock, or run them unconfined with --workspace-mode any.")
        }
    }
}
