"""ALEPH_LOG tells what the server does, and nothing about what it is given."""

import re


def test_each_call_is_logged_without_data_code_or_keys(wire, model, workspace, tmp_path):
    (workspace / "private-path.txt").write_text("private data\n")
    env = {**model.variables(), "ALEPH_SUB_QUERY_API_KEY": "private-key", "ALEPH_LOG": "trace", "HOME": str(tmp_path)}
    with open(tmp_path / "log", "w") as stderr:
        client = wire("--enable-actions", env=env, stderr=stderr)
    client.initialize()
    client.call("load_file", path="private-path.txt", context_id="private-id")
    client.call("exec_python", code="private_name = sub_query('private prompt', ctx)", context_id="private-id")
    client.call("exec_python", code="raise ValueError(ctx)", context_id="private-id")
    client.call("search_context", private_argument="private")
    client.call("private_tool")

    log = (tmp_path / "log").read_text()
    assert re.findall(r"call tool=(\w+) time=\S+s waited=\S+s outcome=(\w+)", log) == [
        ("load_file", "ok"),
        ("exec_python", "ok"),
        ("exec_python", "error"),
        ("search_context", "invalid"),
        ("unknown", "invalid"),
    ]
    assert model.requests[0].slice == "private data\n"
    assert "private" not in log


def test_nothing_is_logged_by_default(wire, tmp_path):
    with open(tmp_path / "log", "w") as stderr:
        client = wire(stderr=stderr)
    client.initialize()
    client.call("load_context", content="a")
    assert (tmp_path / "log").read_text() == ""
