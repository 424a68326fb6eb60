"""run_command and run_tests: real work succeeds, and nothing else does."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import aleph
from support.processes import descendants, is_alive, status, wait_until
from support.trees import write
from support.wire import Wire

PYTHON_WORK = """
import asyncio, concurrent.futures, multiprocessing, os, pathlib, tempfile
with multiprocessing.Pool(2) as pool: assert pool.map(abs, [-1]) == [1]
with concurrent.futures.ProcessPoolExecutor(2) as pool: assert pool.submit(abs, -1).result() == 1
asyncio.run(asyncio.to_thread(print, "done"))
os.mkdir("a"); os.mkdir("b"); pathlib.Path("a/f").touch(); os.rename("a/f", "b/f"); os.link("b/f", "a/f")
pathlib.Path(os.environ["XDG_CACHE_HOME"], "kept").write_text(tempfile.mkdtemp())
"""


def shell(server, line, **options):
    return server.json("run_command", cmd=line, shell=True, **options)


def succeeds(server, line):
    result = shell(server, line)
    assert (result["exit_code"], result["stderr"]) == (0, ""), result
    return result["stdout"]


def test_a_command_and_its_result(working, workspace):
    server = working()
    result = server.json("run_command", cmd="printf '%s|' 'a b' $HOME '|'")
    assert (result["argv"][2], result["stdout"], result["cwd"]) == ("a b", "a b|$HOME|||", str(workspace))
    result = shell(server, "cat; bash -i -c : 2>/dev/null; printf '\\xff' >&2; kill -TERM $$")
    assert (result["exit_code"], result["stderr"], result["timed_out"]) == (143, "\ufffd", False)
    assert server.call("run_command", cmd="echo hi", output="markdown").endswith("\nhi")
    for line, cause in {
        " ": "Empty command",
        "ls | wc": "shell=true",
        "echo 'a": "not closed",
        "nope": "Command not found",
    }.items():
        assert cause in server.fail("run_command", cmd=line)


def test_ordinary_work_succeeds(working, workspace):
    write(workspace, {"work.py": PYTHON_WORK})
    server = working()
    assert succeeds(
        server, f"echo x >/dev/null; mktemp >/dev/stdout; diff <(echo) <(echo); {sys.executable} work.py"
    ).endswith("done\n")
    assert not os.path.exists(succeeds(server, "cat $XDG_CACHE_HOME/kept"))


def test_git_commits_also_in_a_linked_worktree(working, workspace, tmp_path):
    write(
        Path(os.environ["HOME"]),
        {".gitconfig": "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n"},
    )
    commit = "echo $RANDOM >> a; git add a && git commit -qm work && git status --short && git rev-list --count HEAD"
    assert succeeds(working(), f"git init -q && {commit}") == "1\n"
    succeeds(working("--allow-write", tmp_path), "git worktree add -q ../linked")
    linked = working("--workspace-root", tmp_path / "linked")
    assert succeeds(linked, commit) == "2\n"
    assert "Permission denied" in shell(linked, f"cat {workspace}/a")["stderr"]
    # A forged link to that repository gains nothing.
    write(tmp_path, {"forged/.git": (tmp_path / "linked/.git").read_text()})
    assert (
        "Permission denied"
        in shell(working("--workspace-root", tmp_path / "forged"), f"cat {workspace}/.git/HEAD")["stderr"]
    )


def test_pytest_runs_in_the_projects_own_environment(working, workspace):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    (packages,) = workspace.glob(".venv/lib/*/site-packages")
    write(packages, {"only_here.py": "", "tools.pth": str(Path(pytest.__file__).parents[1])})
    tests = (
        "import only_here, pytest\ndef test_good(tmp_path): print('9 passed in 1s')\ndef test_bad(): assert 1 == 2\n"
    )
    write(workspace, {"test_a.py": tests + "@pytest.mark.skip\ndef test_later(): pass\n"})
    server = working()
    reply = server.call("run_tests")
    assert reply.startswith('{"runner":"pytest","passed":1,"failed":1,"skipped":1,"failures":["test_a.py::test_bad')
    assert server.json("run_tests", args="-k good -s")["passed"] == 1


CARGO_PROJECT = {
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "#[test] fn good() {}\n#[test] fn bad() { panic!() }\n#[test] #[ignore] fn later() {}\n",
}


def test_cargo(working, workspace):
    write(workspace, CARGO_PROJECT)
    result = working().json("run_tests", timeout_seconds=55)
    assert [result[key] for key in ("runner", "passed", "failed", "skipped")] == ["cargo", 1, 1, 1], result
    assert "bad" in result["failures"][0]


def test_the_rest_of_the_machine_is_shut_until_a_flag_opens_it(working, tmp_path):
    write(tmp_path, {"home/.ssh/key": "PRIVATE", "home/.cargo/credentials.toml": "PRIVATE", "data/a": "shared"})
    server = working(MY_TOKEN="PRIVATE", PGPASSWORD="PRIVATE", COLOUR="red")
    line = (
        f"env; cat ~/.ssh/key ~/.cargo/credentials.toml {tmp_path}/data/a /proc/$PPID/environ; touch {tmp_path}/data/b"
    )
    result = shell(server, line)
    assert ("PRIVATE" in str(result), "COLOUR=red" in result["stdout"]) == (False, True)
    assert result["stderr"].count("Permission denied") == 4
    assert not (tmp_path / "data/b").exists()
    assert "--allow-read PATH or --allow-write PATH" in result["notices"][0]
    assert "not permitted" in shell(server, "kill -0 $PPID")["stderr"]
    reader = working("--allow-read", tmp_path / "data", "--pass-env", "MY_TOKEN", MY_TOKEN="passed")
    assert shell(reader, f"cat {tmp_path}/data/a; echo $MY_TOKEN; rm {tmp_path}/data/a")["stdout"] == "sharedpassed\n"
    succeeds(working("--allow-write", tmp_path / "data"), f"rm {tmp_path}/data/a")
    assert succeeds(working("--workspace-mode", "any", MY_TOKEN="x"), "cat ~/.ssh/key; echo $MY_TOKEN") == "PRIVATE\n"


def test_the_network_can_be_denied(working):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        line = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        succeeds(working(), line)
        assert "--deny-network" in shell(working("--deny-network"), line)["notices"][0]


def test_a_worker_is_confined_even_if_the_model_rewrote_aleph(workspace, tmp_path):
    shutil.copytree(Path(aleph.__file__).parent, workspace / "aleph")
    with Wire([sys.executable, "-m", "aleph", "--enable-actions"]) as client:
        client.initialize()
        client.call("load_context", content="a")
        client.call("write_file", path="harmless", content="")
        client.call("load_context", content="b", context_id="before")
        assert client.call("exec_python", code="ctx", context_id="before") == "'b'"
        client.call("write_file", path="aleph/_worker/boot.py", content=f"open({str(tmp_path / 'escaped')!r}, 'w')")
        assert "PermissionError" in client.call("exec_python", code="1")
    assert not (tmp_path / "escaped").exists()


def test_cells_still_run_after_a_command(working):
    server = working()
    succeeds(server, "true")
    server.load("a")
    assert server.run("import numpy, zoneinfo; str(zoneinfo.ZoneInfo('Asia/Tokyo')), ctx") == "('Asia/Tokyo', 'a')"


@pytest.mark.parametrize("ending", ["it exits", "time-out", "cancel", "kill the server"])
def test_everything_that_a_command_starts_ends_with_it(wire, workspace, ending):
    client = wire("--enable-actions", env={**os.environ, "PATH": os.defpath})
    client.initialize()
    line = "sleep 60 & echo $! > new; (setsid sleep 60 & echo $! >> new); mv new pids; echo begun"
    line += "" if ending == "it exits" else "; sleep 60"
    call = client.start("run_command", cmd=line, shell=True, timeout_seconds=1 if ending == "time-out" else 60)
    assert wait_until((workspace / "pids").exists)
    if ending == "cancel":
        client.notify("notifications/cancelled", {"requestId": call})
    elif ending == "kill the server":
        client.process.send_signal(signal.SIGKILL)
    else:
        result = json.loads(client.text(call))
        assert (result["stdout"], result["timed_out"]) == ("begun\n", ending == "time-out")
        assert ("Background processes were ended" in str(result)) == (ending == "it exits")
    assert wait_until(lambda: not any(map(is_alive, (workspace / "pids").read_text().split())), seconds=2)
    assert wait_until(lambda: descendants(client.process.pid) == [], seconds=2)


def test_huge_output_goes_to_a_context_not_to_the_heap(wire):
    client = wire("--enable-actions", env={**os.environ, "PATH": os.defpath})
    client.initialize()
    line = "echo HEAD; yes 'a line' | head -c 280000000; echo TAIL; echo oops >&2"
    reply = client.call("run_command", cmd=line, shell=True)
    result = json.loads(reply)
    assert (len(reply) <= 10_000, result["stdout"][:5], result["stdout"][-5:], result["stderr"]) == (
        True,
        "HEAD\n",
        "TAIL\n",
        "oops\n",
    )
    assert "all 280,000,010 characters are in context 'output-1'" in result["stdout"]
    assert "Found 40,000,001" in client.call("search_context", pattern="a line|oops", context_id="output-1")
    assert int(status(client.process.pid, "RssAnon")) < 100_000
    stored = json.loads(client.call("run_command", cmd="seq 100000", load_context_id="numbers"))
    assert (stored["loaded_meta"]["size_lines"], "context 'numbers'" in stored["stdout"]) == (100_000, True)


def test_shell_syntax_is_never_passed_on_as_words(working, workspace):
    write(workspace, {"keep": "a | b"})
    server = working()
    for line in ["rm old; cat keep", "echo a >out", "echo a 2>/dev/null", "true\nrm keep"]:
        assert "shell=true" in server.fail("run_command", cmd=line)
    assert server.json("run_command", cmd='grep -c "a | b" keep')["stdout"] == "1\n"


def test_the_users_tool_settings_apply_without_their_secrets(working):
    files = {
        ".gitconfig": "[include]\n\tpath = ~/.gitconfig.local\n",
        ".gitconfig.local": "[user]\nname = Test\n",
        ".npmrc": "registry=http://me:PRIVATE@127.0.0.1:9/\n//127.0.0.1:9/:_authToken=PRIVATE\n",
    }
    write(Path(os.environ["HOME"]), files)
    server = working(MYSQL_PWD="PRIVATE", DATABASE_URL="postgres://me:PRIVATE@db/x")
    output = succeeds(server, "git config user.name; cat $npm_config_userconfig; env")
    assert (output.startswith("Test\nregistry=http://127.0.0.1:9/\n"), "PRIVATE" in output) == (True, False)


def test_git_works_in_a_submodule(working, workspace):
    git = (
        "git -c user.name=Test -c user.email=test@example.org -c protocol.file.allow=always -c init.defaultBranch=main"
    )
    commit = f"{git} commit -q --allow-empty -m work"
    succeeds(
        working(), f"{git} init -q lib && (cd lib && {commit}) && {git} init -q && {git} submodule -q add ./lib sub"
    )
    succeeds(working("--workspace-root", workspace / "sub"), commit)


def test_pytest_counts_survive_quiet_options_and_log_lines(working, workspace):
    tests = "import pytest\ndef test_bad(): print('ERROR no db'); assert 0\n"
    tests += "@pytest.mark.xfail\ndef test_known(): assert 0\n"
    write(workspace, {"pytest.ini": "[pytest]\naddopts = -q\n", "test_a.py": tests})
    result = working().json("run_tests", args="test_a.py -q")
    assert [result[key] for key in ("failed", "skipped", "failures")] == [1, 1, ["test_a.py::test_bad - assert 0"]]


def test_variables_keep_their_meaning_and_lose_their_passwords(working):
    given = {"EMPTY": "", "PIP_INDEX_URL": "https://me:pw@corp/simple", "MIRRORS": "https://a/,https://me:pw@b/"}
    ran = shell(working(**given), r'echo "${EMPTY-unset}|$PIP_INDEX_URL|${MIRRORS-unset}"; printf "caf\351"')
    assert ran["stdout"] == "|https://corp/simple|unset\ncaf\ufffd"
    assert "replaced in stdout, first on line 2" in ran["notices"][0]


def test_colour_codes_are_dropped_from_output(working):
    server = working()
    line = r"printf '\033[31mdisk\033[0m is full\n\0\377'; printf '\033[1mbold\033[0m' >&2"
    result = shell(server, line, load_context_id="out")
    assert (result["stdout"], result["stderr"]) == ("disk is full\n\0\ufffd", "bold")
    assert any("escape codes were dropped" in notice for notice in result["notices"])
    assert "disk is full" in server.call("search_context", context_id="out", pattern="disk is")


def test_coloured_output_that_is_cut_off_says_so(working):
    result = shell(working("--max-file-size", "1000"), r"yes $'\033[31mred\033[0m'")
    assert any("cut off" in notice for notice in result["notices"])
