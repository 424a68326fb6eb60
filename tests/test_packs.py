"""`save_session` and `load_session`."""

import json
import random
import shutil
import stat
import time
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "stored"
VALUES = (
    "({1: {2}}, float('-inf'), b'\\xff', 3**700, 'é\\ud800', collections.Counter('aab'), datetime.date(2026, 1, 2))"
)


@pytest.fixture
def start(serve):
    return lambda *flags: serve("--enable-actions", "--no-autosave", *flags)


def test_everything_comes_back_after_a_restart(start, workspace):
    (workspace / "docs").mkdir()
    (workspace / "docs/a.txt").write_text("one\ntwo\n")
    shutil.copy(Path(__file__).parent / "samples/slides.pptx", workspace / "docs")
    first = start()
    first.load('x\r\n"\\ \u2028 😀\0', line_number_base=0)
    first.run(f"import collections, datetime; v = {VALUES}; hits = search('x'); f = lambda: 1")
    first.call("tasks", action="add", description="check")
    first.call("load_file", path="docs", context_id="docs")
    cited = first.call("finalize", answer="a", citations=["two", "Second"])
    saved = first.json("save_session")
    assert saved["skipped_variables"] == {"default": ["collections", "datetime", "f"]}
    assert stat.S_IMODE((workspace / "aleph_session.json").stat().st_mode) == 0o600

    second = start()
    opened = second.json("load_session", path="aleph_session.json")
    assert opened["loaded"] == ["default", "docs"]
    assert opened["notices"] == ["default: Not saved, so make them again: collections, datetime, f."]
    assert second.call("get_variable", name="ctx") == 'x\r\n"\\ \u2028 😀\0'
    assert second.run(f"import collections, datetime; v == {VALUES}, hits.total, hits[0]['line_num']") == "(True, 1, 0)"
    assert "T1 (todo): check" in second.call("tasks")
    assert second.call("finalize", answer="a").replace(" (cited for an earlier answer)", "") == cited
    assert "docs/slides.pptx:" in cited
    (workspace / "docs/a.txt").write_text("changed")
    assert "Stale: 'docs' has changed" in second.call("peek_context", context_id="docs")
    assert "Stale: 'docs' has changed" in start().call("load_session", path="aleph_session.json")


def test_context_id_chooses_and_nothing_is_saved_over_a_pack(start, workspace):
    server = start()
    assert "no context is loaded" in server.fail("save_session", path="p")
    server.load("1", "a")
    server.load("2", "b")
    assert server.json("save_session", path="p", context_id="*")["saved"] == ["a", "b"]
    assert start().json("load_session", path="p", context_id="b")["loaded"] == ["b"]
    assert server.json("save_session", path="p", context_id="a")["saved"] == ["a"]
    assert "escapes workspace root" in server.fail("save_session", path="../p")
    assert "requires confirm=true" in start("--context-policy", "isolated").fail("load_session", path="p")
    assert "read-only" in start("--action-policy", "read-only").fail("save_session")


@pytest.mark.parametrize("name", ["aleph-rlm-0.9.4.json", "pack-2.0.0.json"])
def test_a_stored_pack_opens(start, workspace, name):
    shutil.copy(STORED / name, workspace)
    server = start()
    assert server.json("load_session", path=name)["skipped"] == []
    assert "2:ERROR disk full" in server.call("search_context", pattern="ERROR")
    assert "T1 (todo): check the disk" in server.call("tasks")
    assert server.json("get_evidence", source="search")["items"][0]["pattern"] == "ERROR"
    if name.startswith("pack"):
        assert server.run("kept") == "{'n': (1, 2.5), 'seen': {7}}"
        assert 'line 2: "disk full"' in server.call("finalize", answer="a")
        assert server.run("files()", context_id="docs") == "['docs/a.txt', 'docs/slides.pptx']"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: text.replace("pack.v1", "pack.v9"), "Invalid memory pack schema"),
        (lambda text: text.replace('{"set"', '{"os.system"'), "a variable cannot be read"),
        (lambda text: text.replace('["kept"', '["__builtins__"'), "a name that no cell could give"),
        (lambda text: text.replace('"ctx": "one', '"ctx": "more\\none'), "places do not fit"),
        (lambda text: text.replace('"ctx": "', '"ctx": 1, "x": "'), "ctx must be a string"),
    ],
)
def test_a_damaged_pack_changes_nothing(start, workspace, damage, cause):
    (workspace / "p").write_text(damage((STORED / "pack-2.0.0.json").read_text()))
    server = start()
    server.load("mine")
    assert cause in server.fail("load_session", path="p")
    assert [(item["id"], item["chars"]) for item in server.json("list_contexts")["items"]] == [("default", 4)]


def test_a_pack_is_not_trusted(start, workspace, tmp_path):
    (tmp_path / "secret").write_text("private")
    session = {"id": "default", "ctx": "text", "workspace_binding": {"kind": "file", "path": str(tmp_path / "secret")}}
    session["evidence"] = [{"source": "manual", "snippet": "invented", "line_range": [0, 0]}]
    (workspace / "p").write_text(json.dumps({"schema": "aleph.memory_pack.v1", "sessions": [session, {"ctx": ""}]}))
    server = start()
    assert server.json("load_session", path="p")["skipped"] == [
        {"id": "<missing>", "error": "missing session identifier"}
    ]
    assert "not bound" in server.fail("refresh_context")
    assert "not there in this text" in server.call("finalize", answer="a")


def test_a_kill_during_a_save_leaves_the_old_pack_or_the_new(wire, workspace):
    rng, texts, outcomes, seconds = random.Random(1), {}, set(), 0
    for letter in "ab":
        texts[letter] = f"{letter} line\n" * 600_000
        (workspace / letter).write_text(texts[letter])
    held = "b"
    for round in range(101):
        new = "ab".replace(held, "")
        client = wire("--enable-actions", "--no-autosave", "--load", new)
        client.initialize()
        started, call = time.monotonic(), client.start("save_session", path="p")
        if round:
            time.sleep(rng.uniform(0, 2 * seconds))
        else:
            client.reply(call)
            seconds = time.monotonic() - started
        client.__exit__()
        (session,) = json.loads((workspace / "p").read_text())["sessions"]
        held = session["ctx"][0]
        assert session["ctx"] == texts[held]
        outcomes.add(held == new)
    assert outcomes == {True, False}


def test_a_refreshed_context_does_not_pack_the_ctx_of_its_earlier_text(start, workspace):
    (workspace / "a.txt").write_text("old words")
    server = start()
    server.call("load_file", path="a.txt")
    server.run("ctx = ctx.split(); n = 1")
    server.call("save_session", path="first.json")
    server.call("load_session", path="first.json")
    (workspace / "a.txt").write_text("new")
    server.call("refresh_context")
    server.call("save_session", path="second.json", context_id="default")
    (session,) = json.loads((workspace / "second.json").read_text())["sessions"]
    assert session["variables"] == [["n", 1]]
