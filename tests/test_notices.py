"""Nothing that a reply should say is left out."""

import pytest


def test_every_capped_search_of_a_cell_is_told(server):
    server.load("".join(f"word{number} \n" * (number + 2) for number in range(30)))
    reply = server.run("for n in range(30): search(f'word{n} ', max_results=1)\nctx = ['a']")
    assert all(f"1 of {total}" in reply for total in range(2, 22))
    assert "capped in 10 more calls" in reply
    assert "read as indented JSON" in reply


def test_every_stale_context_that_a_cell_read_is_told(server, workspace):
    server.load("text")
    for number in range(25):
        (workspace / f"{number}.txt").write_text("old")
        server.call("load_file", path=f"{number}.txt", context_id=f"c{number}")
        (workspace / f"{number}.txt").write_text("newer")
    assert server.run("for n in range(25): get_context(f'c{n}')").count("Stale:") == 25


@pytest.mark.parametrize(
    ("tool", "arguments", "unused"),
    [
        ("write_file", {"path": "a.txt", "content": ""}, {"context_id": "default"}),
        ("rg_search", {"pattern": "a"}, {"context_id": "hits"}),
        ("semantic_search", {"query": "text"}, {"embed_dim": 64}),
        ("save_session", {}, {"session_id": "mine"}),
    ],
)
def test_an_argument_without_effect_is_named(server, tool, arguments, unused):
    server.load("text")
    [name] = unused
    assert f"{name} has no effect here" in server.call(tool, **arguments, **unused)
    assert "no effect" not in server.call(tool, **arguments)


def test_a_refused_answer_leaves_no_context_behind(server, workspace):
    (workspace / "a.txt").write_text("a true quote\n")
    server.call("read_file", path="a.txt")
    assert "invented" in server.fail("finalize", answer="so", citations=["a true quote", "invented"])
    assert "not within lines" in server.fail("finalize", answer="so", citations=[{"snippet": "true", "line": 7}])
    assert server.json("list_contexts")["count"] == 0
    assert "a.txt, line 1" in server.call("finalize", answer="so", citations=["a true quote"])


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ({"command": "server"}, {"headers": {"A": "b"}}),
        ({"command": "server", "allow_tools": ["a"]}, {"deny_tools": ["b"]}),
        ({"url": "http://127.0.0.1:9/mcp"}, {"args": ["a"], "env": {"A": "b"}, "cwd": "."}),
    ],
)
def test_an_argument_for_the_other_kind_of_remote_server_is_named(serve, arguments, unused):
    server = serve("--enable-actions", "--tools", "remote")
    reply = server.json("add_remote_server", server_id="one", connect=False, **arguments, **unused)
    assert [notice.partition(" has no effect here")[0] for notice in reply["notices"]] == list(unused)
    assert "notices" not in server.json("add_remote_server", server_id="two", connect=False, **arguments)


@pytest.mark.parametrize(
    ("tool", "arguments", "unused"),
    [
        ("search_context", {"pattern": "a", "record_evidence": False}, {"evidence_mode": "all"}),
        ("read_file", {"path": "a.txt", "output": "markdown"}, {"include_raw": True}),
        ("tasks", {"action": "clear"}, {"status": "done"}),
    ],
)
def test_an_argument_that_another_one_cancels_is_named(server, workspace, tool, arguments, unused):
    (workspace / "a.txt").write_text("a")
    server.load("text")
    [name] = unused
    assert f"{name} has no effect here" in server.call(tool, **arguments, **unused)
    assert "no effect" not in server.call(tool, **arguments)
