//! Starting a server as a client would.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Finding, broken, doubtful, good};
use crate::config::Env;
use crate::confine::CommandProtection;
use crate::process::{command_reaper, private_folder};
use crate::remote::{Connection, Launch, Target};
use crate::setup::Launcher;
use crate::wording::counted;

const PATIENCE: Duration = Duration::from_secs(20);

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

fn with_server<T>(
    command: impl Fn() -> Command,
    work: impl AsyncFnOnce(Connection) -> Result<T, String>,
) -> Result<T, String> {
    let launch = || {
        let mut command = command();
        command_reaper::mind(&mut command)
            .map(|kill_guard| Launch { command, kill_guard, folder: None })
            .map_err(Into::into)
    };
    let working = async {
        work(Connection::open(&Target::Program(&launch), PATIENCE).await.map_err(|failure| failure.to_string())?).await
    };
    crate::net::runtime().map_err(|error| error.to_string())?.block_on(working)
}

pub fn handshake(command: impl Fn() -> Command) -> Result<Finding, String> {
    let tools =
        with_server(command, async |server| server.tools(PATIENCE).await.map_err(|failure| failure.to_string()))?;
    Ok(good(format!("It starts, and lists {}", counted(tools.len(), "tool"))))
}

pub fn sandbox(launcher: &Launcher) -> Vec<Finding> {
    let command = || {
        let mut command = Command::new(&launcher.command);
        command.args(&launcher.arguments).args(["--unrestricted", "--allow-unconfined-cells"]).env_clear();
        // A bad setting is a finding of its own.
        command.envs(Env::of_process().variables().filter(|(name, _)| !name.starts_with("ALEPH_")));
        command
    };
    let tried = with_server(command, async |server| {
        let call = async |tool: &str, arguments: Value| {
            let result = server
                .call(tool, arguments.as_object().cloned().unwrap_or_default(), PATIENCE)
                .await
                .map_err(|failure| failure.to_string())?;
            let text: String = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
            if result.is_error == Some(true) { Err(text) } else { Ok(text) }
        };
        let bait = private_folder().and_then(|folder| std::fs::write(folder.path().join("bait"), "x").map(|()| folder));
        let bait = bait.map_err(|error| format!("There is no temporary folder: {error}."))?;
        call("load_context", json!({"content": bait.path().join("bait").to_string_lossy()})).await?;
        let escapes = call("exec_python", json!({"code": ESCAPES})).await?;
        let status: Value =
            serde_json::from_str(&call("get_status", json!({"output": "json"})).await?).unwrap_or_default();
        Ok((escapes, status["protection"].as_str().unwrap_or_default().to_owned()))
    });
    let (escapes, protection) = match tried {
        Ok(tried) => tried,
        Err(why) => {
            return vec![broken(
                format!("The server cannot run a cell. {why}"),
                "Mend that, or install Aleph again in a new virtual environment.",
            )];
        }
    };
    let confinement = match &escapes.lines().take_while(|&line| line != "done").collect::<Vec<_>>()[..] {
        [] => good(format!("The kernel stopped a cell from reading, writing and connecting: {protection}")),
        ["read a file"] => broken(
            format!("Cells are refused unless you accept the risk. In force: {protection}."),
            "Use Linux 5.13 or later with Landlock, or allow user namespaces. To let cells read any of your files \
             instead, add --allow-unconfined-cells.",
        ),
        escapes => broken(
            format!("A cell that gets past the Python checks can {}. In force: {protection}.", escapes.join(" and ")),
            "Use Linux 5.13 or later, with Landlock in its lsm= list, and in a container allow the landlock and seccomp calls.",
        ),
    };
    vec![good("It starts and runs a cell"), confinement, commands()]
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
