"""What is derived from files is kept on disk, and is never needed."""

import os
import re
import shutil
import stat
import time
from pathlib import Path

import pytest

from support.processes import wait_until

SAMPLES = Path(__file__).parent / "samples"
LOG = "".join(f"request {number} was served by worker{number % 97}\n" for number in range(100_000))
QUESTION = {"query": "worker42 request 4213"}


def store():
    return Path.home() / ".cache/aleph/store"


def entries():
    return {path.name: path.stat().st_ino for path in store().glob("*.entry")}


@pytest.fixture
def data(workspace):
    (workspace / "app.log").write_text(LOG)
    shutil.copy(SAMPLES / "report.pdf", workspace)


@pytest.fixture
def start(serve, data):
    return lambda *flags, **env: serve("--enable-actions", *flags, env=env)


def work(server):
    """Answers that need the store."""
    server.call("load_file", path="report.pdf", context_id="report")
    server.call("load_file", path="app.log")
    return server.json("search_context", pattern=".", context_id="report"), server.json("semantic_search", **QUESTION)


def test_a_restart_derives_nothing_again(start):
    first = work(start())
    made = entries()
    assert len(made) > 3
    assert stat.S_IMODE(store().stat().st_mode) == 0o700
    # No document could be read in this time.
    assert work(start("--extract-timeout", "0.000001")) == first
    assert entries() == made


def test_a_log_that_grew_costs_only_its_last_part(start, workspace):
    server = start()
    work(server)
    before = entries()
    with open(workspace / "app.log", "a") as log:
        log.write("the reactor overheated\n")
    server.call("load_file", path="app.log")
    assert server.json("semantic_search", query="reactor")["results"][0]["line"] == 100_001
    assert len(entries().items() - before.items()) == 1


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[: len(old) // 2], lambda old: old[:40] + old[:39:-1]]
)
def test_damaged_entries_are_made_again(start, damage):
    running = start()
    right = work(running)
    for path in store().iterdir():
        path.write_bytes(damage(path.read_bytes()))
    time.sleep(0.05)
    assert running.json("semantic_search", **QUESTION) == right[1]
    assert work(start()) == right


def test_a_folder_that_cannot_be_written_only_makes_it_slower(start):
    assert work(start(XDG_CACHE_HOME="/dev/null/cache")) == work(start())


@pytest.mark.parametrize("flags", [["--no-autosave"], ["--context-policy", "isolated"], ["--cache-size", "0"]])
def test_nothing_is_kept_where_it_is_not_wanted(start, flags):
    work(start(*flags))
    assert not store().exists()


def test_nothing_is_kept_once_the_policy_is_tightened(start):
    server = start()
    server.call("load_file", path="app.log")
    server.call("configure", context_policy="isolated")
    server.call("semantic_search", **QUESTION)
    assert not store().exists()


def test_unloading_still_deletes_once_the_policy_is_tightened(start):
    server = start()
    server.call("load_file", path="report.pdf")
    assert entries()
    server.call("configure", context_policy="isolated")
    server.call("unload_context")
    assert not entries()


def test_only_what_comes_from_a_path_is_kept(start):
    server = start()
    server.load(LOG, context_id="pasted")
    server.call("semantic_search", context_id="pasted", **QUESTION)
    server.call("load_file", path="app.log")
    server.run("ctx = ctx.upper()")
    server.call("semantic_search", **QUESTION)
    assert not store().exists()


def test_the_size_limit_holds(start):
    assert work(start("--cache-size", "1500kB")) == work(start("--cache-size", "0"))
    assert entries()
    assert sum(path.stat().st_size for path in store().iterdir()) <= 1_500_000


def test_unused_entries_expire(start):
    work(start())
    for path in store().iterdir():
        os.utime(path, (0, time.time() - 15 * 86_400))
    start()
    assert wait_until(lambda: not os.listdir(store()))


def test_unloading_deletes_what_no_other_context_uses(start, workspace):
    shutil.copy(workspace / "report.pdf", workspace / "copy.pdf")
    server = start()
    work(server)
    server.call("load_file", path="copy.pdf", context_id="copy")
    server.call("unload_context")
    server.call("unload_context", context_id="report")
    assert len(entries()) == 1
    server.call("unload_context", context_id="copy")
    assert os.listdir(store()) == []


def test_servers_that_build_together_agree(start):
    servers = [start() for _ in range(3)]
    for server in servers:
        server.call("load_file", path="app.log")
    calls = [server.start("semantic_search", **QUESTION) for server in servers for _ in range(3)]
    (reply,) = {call.result(60).content[0].text for call in calls}
    assert "request 4213 was served by worker42" in reply


def test_a_cell_cannot_read_the_store(start):
    server = start("--unrestricted")
    work(server)
    assert "PermissionError" in server.run_failing(f"open({str(store() / next(iter(entries())))!r})")


def test_the_cache_command_shows_and_clears(start, aleph):
    server = start()
    right = work(server)
    downloads = store().parent / "workspaces/project/go"
    downloads.mkdir(parents=True)
    (downloads / "module").write_bytes(bytes(5000))
    downloads.chmod(0o555)
    shown = aleph("cache").stdout
    assert f"Entries: {len(entries())}." in shown
    assert re.search(r"Commands' caches: 5\.0 kB", shown)
    assert aleph("cache", "clear").stdout.startswith("Freed ")
    assert [path for path in store().parent.rglob("*") if path.is_file()] == []
    assert work(server) == right
