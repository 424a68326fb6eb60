"""Other MCP servers. tests/slow has the official ones."""

import base64
import gzip
import http.server
import json
import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from support.http import listening
from support.processes import is_alive, wait_until


@pytest.fixture
def remote(working, workspace):
    shutil.copy(Path(__file__).parent / "support/remote_server.py", workspace)

    def start(*flags, variables=None, **options):
        server = working("--tools", "remote", *flags, **(variables or {}))
        server.call("add_remote_server", server_id="r", command=sys.executable, args=["remote_server.py"], **options)
        return server

    return start


def use(call, tool, **arguments):
    return call("call_remote_tool", server_id="r", tool=tool, arguments=arguments)


def test_a_huge_result_goes_into_a_context(remote):
    server = remote()
    asked = {"server_id": "r", "tool": "rows", "arguments": '{"count": 3000000}', "load_context_id": "db"}
    assert server.call("call_remote_tool", **asked).startswith("Context loaded 'db': 34,888,890 chars, 3,000,000 lines")
    assert server.run("tail(1)", context_id="db") == "'row 2999999'"
    assert use(server.json, "rows", count=1) == {"result": [{"type": "text", "text": "row 0\n"}]}


def test_time_spent_stopped_does_not_count_against_a_call(wire, workspace):
    shutil.copy(Path(__file__).parent / "support/remote_server.py", workspace)
    server = wire("--enable-actions", "--tools", "remote", "--sub-query-backend", "api")
    server.initialize()
    server.call("add_remote_server", server_id="r", command=sys.executable, args=["remote_server.py"])
    asked = {"server_id": "r", "tool": "wait_for", "arguments": {"path": "go"}, "timeout_seconds": 2}
    call = server.start("call_remote_tool", **asked)
    assert wait_until((workspace / "waiting").exists)
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(2.5)
    server.process.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    (workspace / "go").touch()
    assert server.text(call) == "done"


def test_the_gates_and_the_lists(remote, serve):
    for flags, refusal in [
        ("--enable-actions", "--tools remote"),
        ("--tools all", "Actions are disabled"),
        ("--enable-actions --tools remote --action-policy read-only", "read-only"),
    ]:
        assert refusal in serve(*flags.split()).fail("add_remote_server", server_id="r", command="true")
    for lists, names in [
        ({"deny_tools": ["env"]}, "rows hang"),
        ({"allow_tools": "rows", "deny_tools": "rows"}, "rows"),
    ]:
        server = remote(**lists)
        assert [tool["name"] for tool in server.json("list_remote_tools", server_id="r")["tools"]] == names.split()
        assert "is denied on server" in use(server.fail, "env")
    assert "not registered. There are: r" in server.fail("list_remote_tools", server_id="x")
    assert "Failed to connect" in server.fail("add_remote_server", server_id="x", command="/no/such")


def test_a_server_is_confined_and_ends_when_it_is_closed(remote):
    (Path.home() / "secret").write_text("private")
    keys = {"OPENAI_API_KEY": "dummy-123", "DB_TOKEN": "abc"}
    server = remote("--pass-env", "DB_TOKEN", variables=keys, env={"AUTH": "x ${DB_TOKEN}"})
    assert "Permission denied" in use(server.fail, "read", path=str(Path.home() / "secret"))
    pid, env = json.loads(use(server.call, "env"))
    assert (env["AUTH"], "OPENAI_API_KEY" in env) == ("x abc", False)
    assert "--pass-env" in server.fail(
        "add_remote_server", server_id="x", command="true", env={"A": "${OPENAI_API_KEY}"}
    )
    server.call("close_remote_server", server_id="r")
    assert wait_until(lambda: not is_alive(pid))
    assert [item["connected"] for item in server.json("list_remote_servers")["items"]] == [False]


@pytest.mark.parametrize(
    ("tool", "flood", "cause"),
    [
        ("hang", None, "timed out"),
        ("crash", None, "out of luck"),
        ("flood", "x" * 1000, "Remote call failed"),
        ("flood", "garbage\n", "Remote call failed"),
        ("flood", '{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}\n', "Remote call failed"),
        ("flood", '{"jsonrpc": "2.0", "id": "a", "method": "ping"}\n', "Remote call failed"),
    ],
    ids=range(6),
)
def test_a_server_that_goes_wrong_gives_an_error_and_starts_again(remote, tool, flood, cause):
    server = remote(variables={"ALEPH_REMOTE_TOOL_TIMEOUT": "1"})
    assert cause in use(server.fail, tool, **{"with": flood})
    assert use(server.call, "rows", count=1) == "row 0\n"


def test_a_server_over_http(working):
    server = working("--tools", "remote")
    with listening(env={**os.environ, "ALEPH_HTTP_TOKEN": "abc"}) as (url, _):
        assert "Authorization" in server.fail("add_remote_server", server_id="r", url=url)
        server.call("add_remote_server", server_id="r", url=url, headers={"Authorization": "Bearer abc"})
        assert "3 chars" in use(server.call, "load_context", content="abc")
        offline = working("--tools", "remote", "--deny-network")
        assert "--deny-network" in offline.fail("add_remote_server", server_id="r", url=url)
    assert "Remote call failed" in use(server.fail, "list_contexts")


def give(call, *blocks, into="db", **fields):
    arguments = {"result": json.dumps({"content": blocks, **fields})}
    return call("call_remote_tool", server_id="r", tool="give", arguments=arguments, load_context_id=into)


def blob(uri, data, **fields):
    return {"type": "resource", "resource": {"uri": uri, "blob": base64.b64encode(data).decode(), **fields}}


CAPTION = {"type": "text", "text": "Here it is"}
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
LINK = {"type": "resource_link", "uri": "db://exports/7", "name": "export"}


def test_a_blob_is_loaded_as_its_file_would_be(remote):
    server = remote()
    table = blob("db://exports/orders.csv.gz?v=1", gzip.compress(b"id,n\r\n1,2\r\n"))
    give(server.call, table, structuredContent={"result": table})
    assert server.call("get_variable", name="ctx", context_id="db") == "id,n\n1,2\n"
    report = blob("db://report", (Path(__file__).parent / "samples/report.docx").read_bytes())
    reply = give(server.call, CAPTION, table, report, table, IMAGE, LINK)
    assert "Left out: 1 block" in reply
    assert "not read: db://exports/7" in reply
    assert server.run("files()", context_id="db") == "['orders.csv.gz', 'report', 'orders.csv.gz (3)', 'result.txt']"
    assert "Return pallets" in server.run("file_text('report')", context_id="db")
    assert "Attached: orders.csv.gz" in give(server.call, table, into=None)


def test_a_result_without_text_keeps_the_context(remote):
    server = remote()
    server.load("kept", "db")
    for blocks, cause in [
        ([], "empty"),
        ([blob("db://a", b"")], "empty"),
        ([IMAGE], "only images or audio"),
        ([{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}], "only images or audio"),
        ([LINK], "only links to its data: db://exports/7"),
        ([CAPTION, blob("db://a.bin", b"\0\1")], "binary"),
        ([{"type": "resource", "resource": {"uri": "db://a", "blob": "?!"}}], "base64"),
    ]:
        assert cause in give(server.fail, *blocks)
    assert "only links" in give(server.fail, LINK, structuredContent={"result": [LINK]})
    assert server.call("get_variable", name="ctx", context_id="db") == "kept"


def test_the_part_of_a_result_that_is_not_taken_is_named(remote):
    server = remote()
    assert "The text was: Here it is" in give(server.call, CAPTION, structuredContent={"rows": list(range(50))})
    assert "Left out: a structured part" in give(server.call, CAPTION, structuredContent={"rows": 7})
    assert give(server.call, CAPTION, into=None, structuredContent={"result": "Here it is"}) == "Here it is"


AWKWARD = {"text": "cut \ud83d, whole \U0001f600, plain \\ud83d", "id": 2**70, "small": 2**64 - 1}
REPAIRED = {"text": "cut \ufffd, whole \U0001f600, plain \\ud83d", "id": str(2**70), "small": 2**64 - 1}


def test_half_an_emoji_and_a_long_integer_arrive(remote):
    server = remote(variables={"ALEPH_REMOTE_TOOL_TIMEOUT": "10"})
    assert json.loads(give(server.call, into=None, structuredContent=AWKWARD)) == REPAIRED


class EventStream(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        result = {"content": [], "structuredContent": AWKWARD}
        if request["method"] == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
        if "id" in request:
            reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
            self.wfile.write(f"data: {reply}\n\n".encode())


def test_they_arrive_in_an_event_stream_too(working):
    server = working("--tools", "remote", ALEPH_REMOTE_TOOL_TIMEOUT="10")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), EventStream) as peer:
        threading.Thread(target=peer.serve_forever, daemon=True).start()
        try:
            server.call("add_remote_server", server_id="r", url=f"http://127.0.0.1:{peer.server_port}/mcp")
            assert json.loads(use(server.call, "any")) == REPAIRED
        finally:
            peer.shutdown()
