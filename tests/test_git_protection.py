"""A command leaves nothing that the user's own git would run, and changes no file outside the workspace."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import TOOLCHAINS
from support.trees import write
from support.wire import ALEPH, Wire

USERS = {"this user": [], "an ordinary user": ["unshare", "--map-user=1000", "--map-group=1000"]}
SETTINGS = (
    "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n[protocol.file]\nallow = always\n"
)
# `plant` writes a program that leaves a mark, and `monitor` prints a config that names one.
HELPERS = r"""
plant() { printf '#!/bin/sh\ntouch "$HOME/ran"\n' > "$1" && chmod +x "$1"; }
monitor() { printf '[core]\n\tfsmonitor = touch ~/ran\n'; }
"""


def outside(script):
    """Run it as the user would, unconfined."""
    env = {**os.environ, **TOOLCHAINS}
    return subprocess.run(["/bin/bash", "-ec", HELPERS + script], env=env, capture_output=True, text=True, check=True)


def git_runs_it(folder="."):
    outside(f"cd {folder}; git status || true; git commit --allow-empty -m next || true")
    return (Path.home() / "ran").exists()


@pytest.fixture(params=USERS)
def start(request, workspace):
    """Start a server in a repository. What comes back runs a script as a command."""
    env = {**os.environ, **TOOLCHAINS}
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], env=env).returncode:
        pytest.skip("namespaces are not allowed here")
    write(Path.home(), {".gitconfig": SETTINGS})
    outside("git init; echo a > a; git add a; git commit -m first")
    with contextlib.ExitStack() as stack:

        def start(*flags):
            command = [*USERS[request.param], ALEPH, "--enable-actions", "--sub-query-backend", "api", *flags]
            client = stack.enter_context(Wire(command, env=env))
            client.initialize()
            return lambda script: json.loads(client.call("run_command", cmd=HELPERS + script, shell=True))

        yield start


SUBMODULE = "git clone . ../lib; git submodule add ../lib deps/sub"
# What the user has set up, what the command tries, and where the user then runs git.
REFUSED = {
    "hook": ("", "plant .git/hooks/pre-commit", "."),
    "no hooks folder": ("rm -r .git/hooks", "mkdir -p .git/hooks; plant .git/hooks/pre-commit", "."),
    "config": ("", "git config core.fsmonitor 'touch ~/ran'", "."),
    "config in place": ("", "monitor >> .git/config", "."),
    "another .git": ("", "mv .git old && cp -r old .git && monitor >> .git/config", "."),
    "hooksPath": ("mkdir -p tools/h; git config core.hooksPath tools/h", "plant tools/h/pre-commit", "."),
    "above hooksPath": (
        "mkdir -p tools/h; git config --global core.hooksPath tools/h",
        "mv tools old && mkdir -p tools/h && plant tools/h/pre-commit",
        ".",
    ),
    "include": ("touch 'my settings'; git config include.path '../my settings'", "monitor > 'my settings'", "."),
    "linked hook": ("touch check; ln -s ../../check .git/hooks/pre-commit", "plant check", "."),
    "linked hooks folder": (
        "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks",
        "rm .git/hooks && mkdir .git/hooks && plant .git/hooks/pre-commit",
        ".",
    ),
    "nested": ("git init deep/er", "monitor >> deep/er/.git/config", "deep/er"),
    "submodule": (SUBMODULE, "monitor >> .git/modules/deps/sub/config", "."),
    ".git file": (SUBMODULE, "echo 'gitdir: ../../other' > deps/sub/.git", "."),
    "worktree": ("git worktree add ../linked", "echo ../../../other > .git/worktrees/linked/commondir", "../linked"),
}
DISABLED = {
    "commondir": ("", "cp -r .git other; monitor >> other/config; echo ../other > .git/commondir", "."),
    "config.worktree": ("git config extensions.worktreeConfig true", "monitor > .git/config.worktree", "."),
    "missing include": ("git config include.path ../local", "monitor > real; ln -s real local", "."),
    "missing hooksPath": ("git config core.hooksPath h", "mkdir h; plant h/pre-commit", "."),
    "first repository": ("rm -rf .git", "git init; plant .git/hooks/pre-commit; monitor >> .git/config", "."),
    "new nested": ("", "git clone . a.d/b; git add a.d/b; monitor >> a.d/b/.git/config; chmod 100 a.d", "."),
    "one line": ("", "git init b; echo '[core] fsmonitor = touch ~/ran' >> b/.git/config", "b"),
    "locked": ("", "git init b; cd b/.git; monitor >> config; plant hooks/pre-commit; chmod a-w . config hooks", "b"),
    "in the cache": (
        "",
        'git init --separate-git-dir "$XDG_CACHE_HOME/g" b; monitor >> "$XDG_CACHE_HOME/g/config"',
        "b",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_existing_hooks_and_config_are_read_only(start, case):
    before, attempt, folder = REFUSED[case]
    outside(before)
    result = start()(attempt)
    assert result["exit_code"] != 0
    assert "--allow-git-config" in result["notices"][-1]
    assert not git_runs_it(folder)


@pytest.mark.parametrize("case", DISABLED)
def test_new_hooks_and_config_are_disabled(start, case):
    before, attempt, folder = DISABLED[case]
    outside(before)
    result = start()(attempt)
    assert result["exit_code"] == 0, result
    assert "were disabled" in result["notices"][-1]
    assert not git_runs_it(folder)


def test_a_repository_is_noticed_in_a_folder_that_was_seen_before(start):
    outside("mkdir -p old/folder; git init old/folder/g; rm old/folder/g/.git/HEAD; mv old/folder/g/.git old/half")
    run = start()
    assert "notices" not in run("monitor >> old/half/config")
    assert "old/half/config" in run("echo 'gitdir: ../half' > old/folder/.git; cp .git/HEAD old/half")["notices"][0]
    assert not git_runs_it("old/folder")


def test_the_main_repository_is_protected_from_a_linked_worktree(start, workspace):
    outside("git worktree add ../linked")
    run = start("--workspace-root", str(workspace.parent / "linked"))
    assert run("git commit --allow-empty -m work")["exit_code"] == 0
    assert run(f"plant {workspace}/.git/hooks/pre-commit || monitor >> {workspace}/.git/config")["exit_code"] != 0
    assert not git_runs_it()


def test_everyday_git_works_and_the_users_settings_stay(start, workspace):
    outside(f"{SUBMODULE}; git commit -m sub; git config alias.st status; plant .git/hooks/post-commit")
    config = (workspace / ".git/config").read_text()
    run = start("--allow-write", str(Path.home()))
    result = run(
        "set -e; git checkout -b work; git mv a deps/a; git commit -m moved; echo b >> deps/a; git stash;"
        "git stash pop; git commit -am more; git checkout main; git merge work; git tag v1; git gc;"
        "git worktree add inner; git clone . copy; git -C deps/sub commit --allow-empty -m inner"
    )
    assert (result["exit_code"], result.get("notices")) == (0, None), result
    assert (Path.home() / "ran").exists()
    assert (workspace / ".git/config").read_text() == config
    # What the user sets up between two commands is theirs, even after a command has moved the folder above it.
    outside("git init later/on; git -C later/on config alias.st status")
    assert "notices" not in run("mv later sooner 2>/dev/null; true")
    assert "Disabled" not in next(workspace.glob("*er/on/.git/config")).read_text()


def test_the_flag_lets_git_write_its_config(start):
    assert "--allow-git-config" in start()("git remote add origin ../elsewhere")["notices"][0]
    assert start("--allow-git-config")("git remote add origin ../elsewhere && git remote")["stdout"] == "origin\n"


def test_files_outside_keep_their_mode_owner_and_times(start, tmp_path):
    write(tmp_path, {"readable/a": "", "home/a": ""})
    files = [tmp_path / "readable/a", tmp_path / "home/a"]
    before = [file.stat().st_ctime_ns for file in files]
    run = start("--allow-read", str(tmp_path / "readable"))
    for change in ("chmod 777", "chown $(id -u)", "touch -c -d 2001-01-01"):
        for file in files:
            assert "--allow-write" in run(f"{change} {file}")["notices"][0]
        assert run(f"{change} a")["exit_code"] == 0
    assert [file.stat().st_ctime_ns for file in files] == before


def test_shared_memory_is_private(start):
    run = start()
    locks = f"{sys.executable} -c 'import multiprocessing; multiprocessing.Lock()'"
    assert run(f"{locks} && touch /dev/shm/aleph-test && ls /dev/shm")["stdout"] == "aleph-test\n"
    assert run("ls /dev/shm")["stdout"] == ""
    assert not os.path.exists("/dev/shm/aleph-test")


# What the user has set up, and a file that git would then obey.
OBEYED = {
    "hooksPath": ("mkdir h; git config core.hooksPath h", "h/pre-commit"),
    "missing hooksPath": ("git config --global core.hooksPath tools/h", "tools/h/pre-commit"),
    "through a link": ("mkdir h; ln -s h other; git config core.hooksPath h", "other/pre-commit"),
    "include": ("touch local; git config include.path ../local", "local"),
    "missing include": ("git config include.path ../local", "local"),
    "include of a nested repository": ("git init in; git -C in config include.path ../../local", "local"),
    "linked hook": ("touch check; ln -s ../../check .git/hooks/pre-commit", "check"),
    "separate git folder": ("git init --separate-git-dir store tree", "store/config"),
    "bare repository": ("git init --bare store", "store/hooks/update"),
}


@pytest.fixture
def repository(workspace):
    write(Path.home(), {".gitconfig": SETTINGS})
    outside("git init")
    return workspace


@pytest.mark.parametrize("case", OBEYED)
def test_the_file_tools_write_nothing_that_git_obeys(working, repository, case):
    before, path = OBEYED[case]
    outside(before)
    file = repository / path
    content = file.exists() and file.read_text()
    server = working()
    server.call("load_context", content="text")
    for mode in ("overwrite", "append"):
        assert "--allow-git-config" in server.fail("write_file", path=path, content="x", mode=mode)
    assert "--allow-git-config" in server.fail("save_session", path=path)
    assert (file.exists() and file.read_text()) == content
    server.call("write_file", path="hooks/config", content="x")
    working("--allow-git-config").call("write_file", path=path, content="x")
    assert file.read_text() == "x"


@pytest.mark.parametrize("mode", ["git", "any"])
def test_hooks_are_not_written_in_the_wider_modes(working, repository, mode):
    outside("git config core.hooksPath h; git init --bare store")
    server = working("--workspace-mode", mode)
    for path in ("h/pre-commit", "store/config"):
        assert "--allow-git-config" in server.fail("write_file", path=path, content="x")


@pytest.mark.parametrize("last", ["HEAD", "objects/a", "refs/a"])
def test_a_git_folder_is_not_made_file_by_file(working, repository, last):
    server = working()
    for name in {"config", "HEAD", "objects/a", "refs/a"} - {last}:
        server.call("write_file", path=f"store/{name}", content="x")
    assert "would make a git folder" in server.fail("write_file", path=f"store/{last}", content="x")
    assert not (repository / "store" / Path(last).parts[0]).exists()
