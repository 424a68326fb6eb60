"""Work that 2.0.0 saved on files that are now read differently.

The stored state and pack were written by that release, from `FILES`, with the citations of `PLACES`.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.trees import write

STORED = Path(__file__).parent / "stored"
FILES = {
    ".git/HEAD": "",
    ".env": "TOKEN=dummy\n",
    "app/.github/ci.yml": "run: test\n",
    "app/id_rsa": "dummy\n",
    "app/page.html": "<html>\n<p title='Save'>Save</p>\n<ul>\n<li>Fish &amp; <b>chips</b></ul>\n<p>Save</p></html>\n",
    "app/plain.txt": "one\ntwo\n",
    "app/test.log": "\x1b[32mok\x1b[0m FAILED\ntest_a \x1b[31mFAILED\x1b[0m\n",
}
PLACES = {
    "log": ['line 2: "FAILED"'],
    "page": ['line 4: "Fish &amp; <b>chips"', 'line 5: "Save"'],
    "folder": ['app/test.log:2: "FAILED"', 'app/page.html:4: "Fish &amp; <b>chips"', 'app/plain.txt:2: "two"'],
}
PATHS = {"log": "app/test.log", "page": "app/page.html", "folder": "app"}


@pytest.fixture
def restart(wire, workspace):
    """Stop the last server and start another. The first finds the stored state."""
    clients = []

    def stop():
        clients[-1].process.stdin.close()
        assert clients[-1].process.wait(10) == 0

    def start(*flags):
        clients.append(wire("--enable-actions", *flags))
        clients[-1].initialize()
        return clients[-1]

    def restart(*flags):
        if not clients[-1].process.stdin.closed:
            stop()
        return start(*flags)

    write(workspace, FILES)
    start().call("load_context", content="x")
    stop()
    (folder,) = (Path.home() / ".local/state/aleph/work").iterdir()
    shutil.rmtree(folder)
    shutil.copytree(STORED / "state-2.0.0-reread", folder, copy_function=shutil.copy)
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace("/project", str(workspace)))
    return restart


def assert_cited(client, id):
    answer = client.call("finalize", answer="a", context_id=id)
    assert "not there" not in answer
    assert "changed" not in answer
    for place in PLACES[id]:
        assert place in answer


@pytest.mark.parametrize("id", PLACES)
@pytest.mark.parametrize("is_loaded_again", [False, True])
def test_citations_are_found_again_and_nothing_has_changed(restart, id, is_loaded_again):
    for _ in range(2):
        client = restart()
        if is_loaded_again:
            assert "changed" not in client.call("load_file", path=PATHS[id], context_id=id)
        reply = client.call("exec_python", code="n", context_id=id)
        assert reply.startswith("7")
        assert "changed" not in reply
        assert_cited(client, id)


def test_a_real_change_is_still_told(restart, workspace):
    write(workspace, {"app/test.log": FILES["app/test.log"] + "more\n"})
    for _ in range(2):
        client = restart()
        assert "'app/test.log' has changed" in client.call("exec_python", code="n", context_id="log")
        assert_cited(client, "log")


def test_a_file_that_is_now_refused_keeps_its_variables(restart):
    for _ in range(2):
        reply = restart().call("exec_python", code="n, ctx", context_id="env")
        assert reply.startswith("(7, '')")
        assert "--allow-read" in reply
    reply = restart("--allow-read", ".env").call("exec_python", code="n, ctx", context_id="env")
    assert reply.startswith(repr((7, FILES[".env"])))
    assert "changed" not in reply


@pytest.mark.parametrize("id", PLACES)
def test_the_citations_of_a_pack_follow_a_new_load(wire, workspace, id):
    pack = (STORED / "pack-2.0.0-reread.json").read_text().replace("/project", str(workspace))
    write(workspace, {**FILES, "pack.json": pack})
    client = wire("--enable-actions")
    client.initialize()
    client.call("load_session", path="pack.json")
    client.call("load_file", path=PATHS[id], context_id=id)
    assert_cited(client, id)


def test_a_folder_in_an_earlier_pack_is_not_stale_for_its_hidden_files(server, workspace):
    write(workspace, {"app/a.txt": "a", "app/.rc": "b"})
    server.call("load_file", path="app")
    server.call("save_session", path="pack.json")
    pack = json.loads((workspace / "pack.json").read_text())
    del pack["sessions"][0]["workspace_binding"]["reader_version"]
    write(workspace, {"pack.json": json.dumps(pack), ".git/HEAD": ""})
    assert "Stale" not in server.call("load_session", path="pack.json")
    os.utime(workspace / "app/a.txt", (0, 0))
    assert "Stale" in server.call("search_context", pattern="a")
