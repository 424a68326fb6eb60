"""Machines that are full, locked down or old. `unshare` and seccomp make them."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import aleph
from conftest import TOOLCHAINS
from support import old_kernel
from support.wire import ALEPH, Wire

LINES = 300_000


@pytest.fixture
def start(workspace):
    """Start a server under this program, with a log that is too large for the heap."""
    (workspace / "big.log").write_text("a line of the log\n" * LINES)
    (workspace.parent / "tmp").mkdir()
    env = {"HOME": os.environ["HOME"], "TMPDIR": str(workspace.parent / "tmp"), "PATH": "/usr/bin:/bin"}
    with contextlib.ExitStack() as stack:

        def start(program, *words, server=(ALEPH,)):
            under = [shutil.which(program, path=TOOLCHAINS["PATH"]) or program, *words]
            if subprocess.run([*under, "true"], env=env).returncode:
                pytest.skip(f"{program} is not allowed here")
            client = stack.enter_context(Wire([*under, *server, "--enable-actions", "-U"], env=env))
            stack.callback(client.process.stdin.close)
            client.initialize()
            return client

        yield start


def after(script):
    return "sh", "-c", f'{script} && exec "$@"', "sh"


def with_mounts(script):
    return "unshare", "--map-root-user", "--mount", *after(script)


def without(*calls, error="ENOSYS"):
    return sys.executable, old_kernel.__file__, error, ",".join(calls)


LANDLOCK = "landlock_create_ruleset"
MACHINES = {
    "read-only home": with_mounts('mount -t tmpfs -o ro none "$HOME"'),
    "no HOME": after("unset HOME"),
    "missing home": after("HOME=/proc/absent"),
    "closed stderr": after("exec 2>&-"),
    "full stderr": after("exec 2>/dev/full"),
    "not root": ("unshare", "--map-user=1000", "--map-group=1000"),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_whole_job_is_done(start, workspace, machine):
    do_the_whole_job(start(*MACHINES[machine]), workspace)


def do_the_whole_job(client, workspace):
    outside = workspace.parent / "outside.txt"
    outside.write_text("private")
    assert f"{LINES:,} lines" in client.call("load_file", path="big.log")
    assert client.call("search_context", pattern="(?<=a )line").startswith(f"Found {LINES:,} ")
    assert client.call("exec_python", code="grep_c('log')").startswith(str(LINES))
    assert "PermissionError" in client.call("exec_python", code=f"open({str(outside)!r})")
    ran = json.loads(client.call("run_command", cmd=f"wc -l < big.log; cat {outside}", shell=True))
    assert (ran["stdout"], ran["exit_code"]) == (f"{LINES}\n", 1)
    assert "line 1" in client.call("finalize", answer="so", citations=["a line"])


def test_a_full_disk_is_named_and_loses_nothing(start, workspace):
    client = start(*with_mounts('mount -t tmpfs -o size=1m none "$HOME" && mount --bind "$HOME" "$TMPDIR"'))
    client.call("load_context", content="small")
    client.call("exec_python", code="kept = 5")
    assert "No space left" in client.call("load_file", path="big.log")
    assert "No space left" in client.call("exec_python", code="print('x' * 10**7)")
    assert "No space left" in client.call("run_command", cmd="cat big.log")
    client.call("load_context", content="x" * 1_500_000, context_id="unsaved")
    replies = client.call("finalize", answer="so") + client.call("exec_python", code="kept, ctx")
    assert "cannot be kept for the next start" in replies
    assert "no storage space" in replies
    assert "(5, 'small')" in replies


def test_a_read_only_file_is_not_replaced(start, workspace):
    (workspace / "a.txt").write_text("old")
    (workspace / "a.txt").chmod(0o444)
    assert "denied" in start(*MACHINES["not root"]).call("write_file", path="a.txt", content="new")
    assert (workspace / "a.txt").read_text() == "old"


def test_a_full_workspace_keeps_the_old_file(start):
    client = start(*with_mounts('mount -t tmpfs -o size=64k none . && cd "$PWD"'))
    client.call("write_file", path="a.txt", content="old")
    client.call("load_context", content="x" * 200_000)
    assert "No space left" in client.call("write_file", path="a.txt", content="x" * 200_000)
    assert "No space left" in client.call("save_session", path="a.txt")
    assert json.loads(client.call("run_command", cmd="ls -A; cat a.txt", shell=True))["stdout"] == "a.txt\nold"


@pytest.mark.parametrize("error", ["ENOSYS", "EOPNOTSUPP"])
def test_without_landlock_commands_refuse_and_cells_keep_the_other_layers(start, workspace, error):
    client = start(*without(LANDLOCK, error=error))
    client.call("write_file", path="a.txt", content="text")
    client.call("load_file", path="a.txt")
    assert "Landlock" in json.loads(client.call("run_command", cmd="touch made"))["error"]
    for code in (f"open({str(workspace / 'made')!r}, 'w')", "import socket; socket.socket()"):
        assert "PermissionError" in client.call("exec_python", code=code)
    assert client.call("exec_python", code="ctx") == "'text'"
    assert "no Landlock" in client.call("get_status")
    assert not (workspace / "made").exists()


@pytest.mark.parametrize("user", [(), MACHINES["not root"]], ids=["this user", "not root"])
def test_without_landlock_a_worker_sees_only_what_it_may_read(start, workspace, user):
    secret = workspace / "secret.txt"
    secret.write_text("1234")
    (workspace / "big.csv").write_text("n,word\n" + "1,something\n" * 500_000)
    client = start(*user, *without(LANDLOCK))
    client.call("load_file", path="big.csv")
    for path in (secret, f"/proc/{client.process.pid}/root{secret}", f"/usr/lib/../..{secret}", f"/../..{secret}"):
        assert "FileNotFoundError" in client.call("exec_python", code=f"open({str(path)!r}).read()")
    work = "import numpy, sqlite3, zoneinfo; str(zoneinfo.ZoneInfo('Asia/Tokyo')), int(numpy.ones(3).sum())"
    assert client.call("exec_python", code=work) == "('Asia/Tokyo', 3)"
    assert "500000" in client.call("exec_python", code="sql('SELECT sum(n) FROM ctx')")
    status = client.call("get_status")
    assert "Sandbox: a private mount namespace" in status
    assert "Commands: refused" in status


@pytest.mark.parametrize("missing", ["unshare", "mount", "chroot"])
def test_with_no_way_to_confine_them_cells_are_refused(start, missing):
    client = start(*without(LANDLOCK, missing))
    client.call("load_file", path="big.log")
    assert "--allow-unconfined-cells" in client.call("exec_python", code="1")
    assert "Cells are refused" in client.call("get_status")
    assert client.call("search_context", pattern="(?<=a )line").startswith(f"Found {LINES:,} ")


@pytest.mark.parametrize(
    "server", [(ALEPH, "--allow-unconfined-cells"), ("env", "ALEPH_ALLOW_UNCONFINED_CELLS=true", ALEPH)]
)
def test_the_user_can_accept_unconfined_cells(start, server):
    client = start(*without(LANDLOCK, "unshare"), server=server)
    client.call("load_context", content="a")
    assert client.call("exec_python", code="ctx") == "'a'"
    assert "nothing stops a cell from reading files" in client.call("get_status")


def test_without_landlock_a_rewritten_aleph_is_not_run(start, workspace):
    shutil.copytree(Path(aleph.__file__).parent, workspace / "aleph")
    client = start(*without(LANDLOCK), server=(sys.executable, "-m", "aleph"))
    client.call("load_context", content="a")
    client.call("write_file", path="aleph/_worker/boot.py", content=f"open({str(workspace / 'escaped')!r}, 'w')")
    assert "installed in the workspace" in client.call("exec_python", code="1")
    assert not (workspace / "escaped").exists()


def test_without_namespaces_commands_run_and_the_status_says_what_is_open(start):
    client = start(*without("unshare"))
    assert json.loads(client.call("run_command", cmd="ls"))["stdout"] == "big.log\n"
    assert "a command can write git hooks" in client.call("get_status")


@pytest.mark.parametrize(
    ("missing", "finding"),
    [
        (["unshare"], "warn  Commands: Landlock only"),
        ([LANDLOCK], "ok    The kernel stopped a cell from reading, writing and connecting: a private mount"),
        ([LANDLOCK, "unshare"], "FAIL  Cells are refused"),
    ],
)
def test_the_doctor_says_what_the_kernel_lacks(start, missing, finding):
    start(*without(*missing))
    assert finding in subprocess.run([*without(*missing), ALEPH, "doctor"], capture_output=True, text=True).stdout


def test_a_command_cannot_read_the_machines_password_hashes(start, workspace):
    (workspace.parent / "shadow").write_text("made-up hash")
    client = start(*with_mounts(f"mount --bind {workspace.parent}/shadow /etc/shadow"))
    assert json.loads(client.call("run_command", cmd="cat /etc/shadow"))["stdout"] == ""
