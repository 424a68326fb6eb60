"""The MCP handshake, the tool list, arguments, cancelling and progress."""

import json
import subprocess
import sys
import time

import pytest

from support.processes import wait_until
from support.wire import Wire

META = {
    "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    }
}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_does_the_whole_job(serve, workspace, mode):
    lines = [f"{n} {'ERROR disk é full' if n % 1000 == 0 else 'INFO all is well today'}" for n in range(1, 200_001)]
    (workspace / "app.log").write_text("\n".join(lines) + "\n")
    server = serve("--enable-actions", mode=mode)

    assert "200,000 lines" in server.call("load_file", path="app.log")
    assert server.call("search_context", pattern="ERROR").startswith("Found 200 matching lines; showing 1-10.")
    assert server.call("peek_context", unit="lines", start=5000, end=5000) == "5000:5000 ERROR disk é full"
    assert server.run("cite(grep('ERROR')[-1]); ctx.count('ERROR')") == "200"
    answer = server.call("finalize", answer="The disk filled.", citations=["199000 ERROR disk é full"])
    assert 'app.log, line 200000: "200000 ERROR disk é full"' in answer
    assert 'app.log, line 199000: "199000 ERROR disk é full"' in answer


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_older_revision_is_spoken(wire, version):
    client = wire()
    assert client.initialize(version)["protocolVersion"] == version
    assert "Context loaded" in client.call("load_context", content="a")


def test_the_newest_revision_needs_no_handshake(wire):
    client = wire()
    assert "2026-07-28" in client.request("server/discover", META)["result"]["supportedVersions"]
    call = {"name": "list_contexts", "arguments": {}, **META}
    assert json.loads(client.request("tools/call", call)["result"]["content"][0]["text"])["count"] == 0


def test_probes_around_the_handshake_do_no_harm(wire):
    client = wire()
    client.request("server/discover")
    client.request("server/discover", META)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    assert "finalize" in client.request("initialize", hello)["result"]["instructions"]
    assert "result" in client.request("server/discover", META)
    client.notify("notifications/initialized")
    client.process.stdin.write(b"this is not JSON\n")
    assert client.request("resources/list")["result"]["resources"] == []
    assert client.request("resources/templates/list")["result"]["resourceTemplates"] == []


@pytest.mark.parametrize("module", ["aleph", "aleph.mcp.server", "aleph.mcp.local_server"])
def test_the_modules_serve_too(module):
    assert b"--workspace-root" in subprocess.check_output([sys.executable, "-m", module, "--help"])
    with Wire([sys.executable, "-m", module, "serve", "--timeout", "9"]) as client:
        client.initialize()
        assert "9 s" in client.call("get_status")


@pytest.mark.parametrize("docs", ["concise", "full"])
def test_schemas_are_flat(serve, docs):
    for tool in serve("--enable-actions", "--tool-docs", docs).tools():
        assert set(tool.input_schema) <= {"type", "properties", "required"}
        assert tool.input_schema["type"] == "object"
        assert tool.annotations.open_world_hint is (
            tool.name in ("exec_python", "sub_query", "sub_aleph", "run_command", "run_tests")
        )
        for field in tool.input_schema["properties"].values():
            assert set(field) <= {"type", "enum", "items", "default", "description"}
            assert field["type"] in ("string", "integer", "number", "boolean", "array")
            assert ("items" in field) == (field["type"] == "array")
            assert all(isinstance(choice, str) for choice in field.get("enum", []))


def test_the_tool_list_is_small(wire):
    client = wire("--enable-actions")
    client.initialize()
    assert len(json.dumps(client.request("tools/list")["result"])) <= 12_000


def test_arguments_are_read_leniently(server):
    server.load("a\nA\na\n")
    found = server.call("search_context", pattern="a", max_results="1", ignore_case="false", offset=None, output="JSON")
    assert json.loads(found) == {"total": 2, "matches": [{"line": 1, "text": "a"}], "next_offset": 1}
    for citations in ["A", '["A"]', ["A"]]:
        assert 'line 2: "A"' in server.call("finalize", answer=42, citations=citations)


def test_mistakes_are_errors_that_name_the_way_out(server):
    server.load("a", "logs")
    assert "start, end, unit" in server.fail("peek_context", start_line=5)
    assert "pattern is required" in server.fail("search_context")
    assert "'-1' for max_results" in server.fail("search_context", pattern="a", max_results=-1)
    assert "chars, lines" in server.fail("peek_context", unit="words")
    assert "search_context" in server.fail("search")
    assert server.fail("peek_context") == "Error: No context loaded with ID 'default'. Loaded: logs."
    assert "Loaded: logs" in json.loads(server.fail("search_context", pattern="a", output="json"))["error"]


def test_a_call_can_be_cancelled_and_the_server_answers_meanwhile(wire):
    client = wire()
    client.initialize()
    client.call("load_context", content="a")
    client.call("exec_python", code="kept = 1")
    busy = client.start("exec_python", code="import time; time.sleep(60)")
    assert client.request("ping")["result"] == {}
    assert "Found 1" in client.call("search_context", pattern="a(?!b)")
    assert "kept" in client.call("get_status")
    started = time.monotonic()
    client.notify("notifications/cancelled", {"requestId": busy})
    assert client.call("exec_python", code="kept") == "1"
    assert time.monotonic() - started < 10


def test_a_long_call_reports_progress(server):
    server.load("a")
    seen = []

    async def note(progress, total, message):
        seen.append(progress)

    server.portal.call(server.client.call_tool, "exec_python", {"code": "import time; time.sleep(2.4)"}, None, note)
    assert len(seen) >= 2
    assert seen == sorted(set(seen))


def test_cells_on_two_contexts_run_side_by_side_and_keep_their_prints(server):
    code = "import time\nstart = time.time()\nfor _ in range(20): print(ctx); time.sleep(0.05)\nend = time.time()"
    for name in "ab":
        server.load(name, name)
    calls = {name: server.start("exec_python", code=code, context_id=name) for name in "ab"}
    for name, call in calls.items():
        assert call.result().content[0].text.startswith(f"{name}\n" * 20)
    times = {edge: [float(server.run(edge, context_id=name)) for name in "ab"] for edge in ("start", "end")}
    assert max(times["start"]) < min(times["end"])


def test_calls_sent_together_keep_their_order(wire):
    client = wire()
    client.initialize()
    client.start("load_context", content="a\n" * 2_000_000)
    search = client.start("search_context", pattern="a")
    client.start("exec_python", code="import time; seen = []")
    for number in range(8):
        client.start("exec_python", code=f"time.sleep(0.03); seen.append({number})")
    assert client.call("get_variable", name="seen") == str(list(range(8)))
    assert "Found 2,000,000" in client.text(search)


@pytest.mark.parametrize(
    ("seconds", "first"), [(0.1, "'old'"), (30, "Error: Context 'default' was unloaded or replaced")]
)
def test_a_load_never_gives_its_data_to_an_earlier_cell(wire, seconds, first):
    client = wire()
    client.initialize()
    client.call("load_context", content="old")
    earlier = [client.start("exec_python", code=code) for code in (f"import time; time.sleep({seconds})", "ctx")]
    client.start("load_context", content="new")
    assert client.call("exec_python", code="ctx") == "'new'"
    assert client.text(earlier[1]).startswith(first)


def test_a_search_waits_for_the_command_that_fills_its_context_and_finalize_for_a_cell(wire):
    client = wire("--enable-actions", env={"PATH": "/usr/bin:/bin"})
    client.initialize()
    client.start("run_command", cmd="sleep 0.2; echo fresh", shell=True, load_context_id="out")
    client.start("exec_python", code="import time; time.sleep(0.2); cite('fresh')", context_id="out")
    concluded = client.start("finalize", answer="so", context_id="out")
    assert "1:fresh" in client.call("search_context", pattern="fresh", context_id="out")
    assert 'line 1: "fresh"' in client.text(concluded)


def test_a_request_that_cannot_be_parsed_is_still_answered(wire):
    client = wire()
    client.initialize()
    assert "surrogate" in client.reply(client.start("load_context", content="a\ud83d"))["error"]["message"]
    assert client.request("no/such/method")["error"]["code"] == -32601


def test_the_next_reply_says_what_a_cancelled_cell_changed(wire):
    client = wire()
    client.initialize()
    client.call("load_context", content="abc")
    busy = client.start("exec_python", code="ctx = 'a'; put_context('started', '')\nwhile True: pass")
    assert wait_until(lambda: "started" in client.call("get_status"))
    client.notify("notifications/cancelled", {"requestId": busy})
    assert "From the cancelled cell: ctx changed" in client.call("exec_python", code="1")
