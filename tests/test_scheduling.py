"""Calls that are sent together give what they would give in turn, and overlap where that changes nothing."""

import itertools
import json
import re
import threading
import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from support.processes import wait_until

FLAGS = ("--enable-actions", "--no-autosave", "--tools", "all", "--sub-query-backend", "api")
STUCK = "while True: pass"


def call(tool, /, **arguments):
    return tool, arguments


def cell(code, on="a", seconds=0.0):
    return call("exec_python", code=f"import time; time.sleep({seconds})\n{code}", context_id=on)


def shell(line, **arguments):
    return call("run_command", cmd=line, shell=True, **arguments)


def send(client, calls):
    return [client.start(tool, **arguments) for tool, arguments in calls]


def together(client, *calls):
    return [client.text(number) for number in send(client, calls)]


def in_turn(client, *calls):
    return [client.call(tool, **arguments) for tool, arguments in calls]


@pytest.fixture
def start(wire, workspace):
    def start(**env):
        client = wire(*FLAGS, env={"PATH": "/usr/bin:/bin", "HOME": str(workspace.parent / "home"), **env})
        client.initialize()
        for name in "ab":
            client.call("load_context", content=f"word {name}\n", context_id=name)
        return client

    return start


@pytest.fixture
def client(start):
    return start()


def test_a_diff_and_a_query_see_earlier_reloads(client, workspace):
    loads = [call("load_file", path=f"{name}.csv", context_id=name) for name in "tu"]
    for name in "tu":
        (workspace / f"{name}.csv").write_text("n\n1\n")
    in_turn(client, *loads)
    (workspace / "t.csv").write_text("n\n" + "1\n" * 300_000)
    (workspace / "u.csv").write_text("n\n" + "1\n" * 300_001)
    count = cell("sql('SELECT count(*) AS n FROM t')[0]['n']")
    *_, diff, rows = together(client, *loads, call("diff_contexts", a="t", b="u"), count)
    assert "0 lines removed, 1 added" in diff
    assert rows.startswith("300000")


# A slow call, a later call that must see what it did, and what that one then says.
EFFECTS = {
    "put_context": (cell("put_context('p', 'made')", seconds=0.3), call("peek_context", context_id="p"), "made"),
    "computed id": (cell("put_context('p' * 2, '')", seconds=0.3), call("list_contexts"), '"pp"'),
    "ctx": (cell("ctx = 'new'", seconds=0.3), call("search_context", pattern="new", context_id="a"), "1:new"),
    "ctx, from a cell": (cell("ctx_set('new')", seconds=0.3), cell("get_context('a')", on="b"), "new"),
    "citation": (cell("cite('word b')", on="b", seconds=1.3), call("finalize", answer="so"), "word b"),
    "evidence": (cell("cite('word')", seconds=0.3), call("get_evidence", context_id="a"), "1 item"),
    "variable": (cell("late = 1", seconds=0.3), call("summarize_so_far", context_id="a"), "Variables: late"),
    "command": (shell("sleep 0.3; echo new > f"), call("read_file", path="f"), "new"),
    "command, load": (shell("sleep 0.3; echo new > f"), call("load_file", path="f"), "4 chars"),
    "command, command": (shell("sleep 0.3; echo new > f"), shell("cat f"), '"stdout":"new'),
    "command, save": (shell("sleep 0.3; echo 1", load_context_id="out"), call("save_session"), '"out"'),
    "command, status": (shell("sleep 0.3", load_context_id="out"), call("get_status", context_id="out"), "'out': 0"),
    "write": (call("write_file", path="f", content="new\n" * 200_000), call("read_file", path="f"), "200000"),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_a_call_sees_what_an_earlier_slow_one_did(client, name):
    slow, later, expected = EFFECTS[name]
    assert expected in together(client, slow, later)[1]


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        ("def change():\n    global ctx\n    ctx = 'new'", "change()"),
        ("change = ctx_set", "change('new')"),
        ("ctx = rows = ['old']", "rows.append('new')"),
    ],
)
def test_a_cell_is_judged_with_what_earlier_cells_left_behind(client, definition, use):
    in_turn(client, cell(definition))
    _, found = together(client, cell(use, seconds=0.3), call("search_context", pattern="new", context_id="a"))
    assert found.startswith("Found 1")


def test_a_later_change_is_hidden_from_an_earlier_cell(client):
    reader = cell("get_context('b')", seconds=1.3)
    seen, *_ = together(client, reader, call("load_context", content="new", context_id="b"))
    assert seen.startswith("'word b\\n'")
    queued = cell("1", seconds=0.5)
    *_, kept, _ = together(client, cell("", seconds=0.3), queued, call("configure", sandbox_timeout=0.1))
    assert kept == "1"


def test_contexts_and_evidence_are_listed_in_the_order_sent(client, workspace):
    (workspace / "large").write_text("aaaaaaaaaaab\n" * 300_000)
    *_, contexts, evidence = together(
        client,
        call("load_file", path="large", context_id="slow"),
        call("load_context", content="", context_id="quick"),
        call("search_context", pattern="a(?=b)", context_id="slow"),
        call("search_context", pattern="b", context_id="slow"),
        call("list_contexts"),
        call("get_evidence", context_id="slow", output="json"),
    )
    assert [item["id"] for item in json.loads(contexts)["items"]] == ["a", "b", "slow", "quick"]
    assert [item["pattern"] for item in json.loads(evidence)["items"]] == ["a(?=b)", "b"]


def test_a_running_cell_holds_up_nothing_that_it_cannot_affect(client):
    client.call("configure", sandbox_timeout=600)
    send(client, [cell("n = len(ctx); cite('word')\ntime.sleep(600)")])
    replies = together(
        client,
        call("search_context", pattern="word", context_id="a"),
        call("semantic_search", query="word", context_id="a"),
        call("think", question="why", context_id="a"),
        cell("get_context('a')", on="b"),
        call("load_context", content="", context_id="c"),
        call("write_file", path="f", content=""),
        shell("touch g"),
        call("list_contexts", output="markdown"),
    )
    assert [reply for reply in replies if "rror" in reply] == []


def test_commands_that_write_nothing_overlap(client):
    replies = together(client, *[shell("date +%s.%N; sleep 1; date +%s.%N")] * 3)
    starts, ends = zip(*(map(float, json.loads(reply)["stdout"].split()) for reply in replies), strict=True)
    assert max(starts) < min(ends)


def test_sub_queries_overlap(start, model):
    all_in_flight = threading.Barrier(3, timeout=20)
    model.script = lambda _: f"met {all_in_flight.wait()}"
    client = start(**model.variables())
    asking = [call("sub_query", prompt="p"), cell("sub_query('q')"), cell("sub_query('r')", on="b")]
    assert all("met" in reply for reply in together(client, *asking))


def test_the_status_passes_a_stuck_cell_and_a_waiting_call_can_be_cancelled(client):
    stuck, _ = send(client, [cell(STUCK), call("save_session")])
    arguments = {"name": "configure", "arguments": {"sandbox_timeout": 77}, "_meta": {"progressToken": "t"}}
    waiting = client.send("tools/call", arguments)
    assert "earlier calls still under way" in client.call("get_status", context_id="a")
    assert wait_until(lambda: client.request("ping") and client.notifications)
    assert client.notifications[0]["params"]["message"] == "waiting for earlier calls"
    for number in (waiting, stuck):
        client.notify("notifications/cancelled", {"requestId": number})
    in_turn(client, cell("1"))
    assert client.call("configure") == "Configuration updated."
    assert "77 s" not in client.call("get_status")


def test_only_a_call_that_discards_its_context_ends_a_slow_cell(client, workspace):
    (workspace / "f").write_text("other")
    client.call("load_context", content="c", context_id="c")
    started = time.monotonic()
    reloaded, unloaded, replaced, *_ = together(
        client,
        cell("'finished'", seconds=6),
        cell(STUCK, on="b"),
        cell(STUCK, on="c"),
        call("load_context", content="word a\n", context_id="a"),
        call("load_file", path="missing", context_id="a"),
        call("unload_context", context_id="b"),
        call("load_file", path="f", context_id="c"),
    )
    assert time.monotonic() - started < 25
    assert reloaded == "'finished'"
    assert unloaded == "Error: Context 'b' was unloaded or replaced during this call."
    assert replaced == "Error: Context 'c' was unloaded or replaced during this call."


def test_a_load_that_will_fail_ends_no_cell(client, workspace):
    (workspace / "f").write_text("other")
    (workspace / "cut.gz").write_bytes(b"\x1f\x8b\x08")
    finished, *loads = together(
        client,
        cell("'finished'", seconds=6),
        call("load_file", path="f", encoding="no such", context_id="a"),
        call("load_file", path="cut.gz", context_id="a"),
        call("load_file", path="*.none", context_id="a"),
        call("load_workspace_manifest", paths=["missing"], context_id="a"),
        call("load_session", path="f", context_id="a"),
    )
    assert finished == "'finished'"
    assert all("rror" in load for load in loads)


def test_an_unload_waits_longer_for_a_cell_that_stores_a_context(client):
    calls = cell("put_context('p', 'made')", seconds=6), call("unload_context", context_id="a"), cell("ctx", on="p")
    assert together(client, *calls)[-1] == "'made'"


def every_call():
    codes = ["n = len(ctx); n", "ctx += 'more\\n'", "cite('word')", "put_context('p', ctx)", "get_context('b')"]
    codes += ["def grow(): ctx_append('grown\\n')", "grow()", "ctx"]
    for on, path in itertools.product("ab", "fg"):
        yield call("load_file", path=path, context_id=on)
        yield call("rg_search", pattern="word", paths=[path], load_context_id=on)
        yield call("write_file", path=path, content=f"word {on}\n", mode="append")
        yield call("read_file", path=path)
        yield shell(f"sleep 0.03; echo word {on} >> {path}")
        yield shell(f"sleep 0.03; cat {path}", load_context_id=on)
    for on in "abp":
        yield from (cell(code, on, seconds=0.03) for code in codes)
        yield call("load_context", content=f"word {on} again\n", context_id=on)
        yield from (call("search_context", pattern=word, context_id=on) for word in ("word", "more|grown"))
        yield call("peek_context", context_id=on, record_evidence=True)
        yield call("tasks", action="add", description="look", context_id=on)
        yield call("get_variable", name="n", context_id=on)
        yield from (call(tool, context_id=on) for tool in ("unload_context", "get_evidence", "summarize_so_far"))
    yield from [call("list_contexts"), call("save_session", path="pack"), call("load_session", path="pack")] * 2
    yield from [call("finalize", answer="so", citations=["word a"]), call("finalize", answer="so")]
    yield from [call("diff_contexts", a="a", b="b"), call("configure", action_policy="read-only")]


def without_incidentals(reply):
    """Times differ from run to run. The hint after a failed load may name a context that a later load has made."""
    return re.sub(r'"(duration_ms|mtime_ns)":\d+|(?<=\. )(Loaded: [^.]*|Load one with [^.]*)', "", reply)


@settings(max_examples=settings().max_examples // 6, phases=[Phase.generate])
@given(calls=st.lists(st.sampled_from(list(every_call())), min_size=8, max_size=20))
def test_random_calls_give_the_same_together_as_in_turn(start, workspace, calls):
    def replies(way):
        (workspace / "pack").unlink(missing_ok=True)
        for path in "fg":
            (workspace / path).write_text(f"word {path}\n")
        with start() as client:
            return [without_incidentals(reply) for reply in way(client, *calls, call("list_contexts"))]

    assert replies(together) == replies(in_turn)


def test_a_long_reply_is_a_context_for_the_call_sent_after_it(server):
    server.load("text")
    server.start("exec_python", code="import time; time.sleep(0.3); print('x\\n' * 9000)")
    assert server.call("search_context", pattern="x", context_id="output-1").startswith("Found 9,000 ")
