"""The CLI backends and the choice between backends, against fake programs. tests/slow has the real ones."""

import itertools
import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.processes import is_alive, wait_until
from support.wire import ALEPH

OUTPUTS = {
    "claude": {
        "result": "hi",
        "total_cost_usd": 0.5,
        "usage": {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2},
    },
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "thinking aloud"}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "hi"}},
        {"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 2}},
    ],
    "gemini": {"response": "hi", "stats": {"models": {"m": {"tokens": {"prompt": 7, "candidates": 2}}}}},
    "kimi": [{"role": "assistant", "content": "hi"}, {"role": "meta", "content": "bye"}],
    "aider": "\nAider v0.86.2\nModel: m\nRepo-map: disabled\n\nhi\n\nTokens: 7 sent, 2 received.\n",
}
KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "kimi": "KIMI_MODEL_API_KEY",
}


@pytest.fixture
def fake(tmp_path):
    """Put a program on the PATH. The result reads back how it was last called."""

    def install(name, output=None, then=""):
        output = OUTPUTS[name] if output is None else output
        lines = output if isinstance(output, list) else [output]
        printed = output if isinstance(output, str) else "A warning\n" + "\n".join(map(json.dumps, lines))
        record = tmp_path / f"{name}.json"
        program = Path(os.environ["PATH"], name)
        program.write_text(
            f"#!{sys.executable} -IS\nimport glob, json, os, subprocess, sys, time\n"
            "files = {p[3:]: open(p).read() for p in glob.glob('../*.*')}\n"
            "call = dict(argv=sys.argv[1:], env=dict(os.environ), cwd=os.getcwd(), found=os.listdir(), files=files)\n"
            f"json.dump(dict(call, stdin=sys.stdin.read()), open({str(record)!r}, 'w'))\n"
            f"print({printed!r}, flush=True)\n{then}"
        )
        program.chmod(0o755)
        return lambda: json.loads(record.read_text())

    return install


def test_a_cli_writes_the_turns_of_the_loop(aleph, fake):
    called = fake("claude", {"result": "FINAL(hi)"})
    assert aleph("run", "Why?", "--provider", "cli", "--model", "claude").stdout == "hi\n"
    assert "--model" not in called()["argv"]
    assert called()["stdin"].startswith("Task:\n")
    assert "Question: Why?" in called()["stdin"]


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_cli_gets_the_data_and_nothing_else(serve, fake, name):
    last_call = fake(name)
    env = dict.fromkeys(
        [*KEYS.values(), "ALEPH_SUB_QUERY_API_KEY", "GITHUB_TOKEN", "PGPASSWORD", "XAI_API_KEY2"], "dummy-123"
    )
    server = serve(
        "--sub-query-backend", name, env={**env, "CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "1", "LANG": "C.UTF-8"}
    )
    reply = server.call("sub_query", prompt="/run this", context_slice="x" * 1_000_000)
    assert reply.startswith(f"hi\n[Data sent to the {name} CLI, its own model.]\n")
    assert ("(estimated)" if name == "kimi" else "7 tokens in, 2 out") in reply
    call = last_call()
    assert call["stdin"] == "Task:\n/run this\n\n---\nContext:\n" + "x" * 1_000_000
    assert [key for key in call["env"] if key in env] == [KEYS.get(name, "ANTHROPIC_API_KEY")]
    assert (call["env"]["LANG"], {"CLAUDECODE", "CLAUDE_CODE_SESSION_ID"} & set(call["env"])) == ("C.UTF-8", set())
    assert (call["found"], os.path.exists(call["cwd"])) == ([], False)
    assert not [
        flag for flag in call["argv"] if "danger" in flag or flag in ("-y", "--yolo", "--full-auto", "--yes-always")
    ]


def test_auto_goes_where_the_user_pointed_and_can_be_switched(serve, fake, model):
    def resolved(**env):
        return serve(env=env).json("get_status")["sub_query_backend_resolved"]

    key = {"OPENAI_API_KEY": "dummy-123"}
    fake("kimi")
    assert resolved() is None
    fake("aider")
    assert (resolved(), resolved(**key)) == ("aider", "api")
    for name in ["claude", "gemini", "codex"]:
        fake(name)
        assert resolved(**key) == name
    assert resolved(MIMO_API_KEY="dummy-123") == resolved(**model.variables()) == "api"

    server = serve(env=model.variables())
    server.load("a")
    assert server.run("set_backend('gemini')") == "\"sub_query_backend set to 'gemini' (resolved: 'gemini')\""
    assert "the gemini CLI" in server.run("sub_query('p')")
    server.call("configure", sub_query_backend="claude", sub_query_timeout=90)
    assert server.run("c = get_config(); c['sub_query_backend'], c['sub_query_timeout_seconds']['cli']").startswith(
        "('claude', 90.0)"
    )
    assert "the codex CLI" in server.call("sub_query", prompt="p", backend="codex")
    assert "ValueError: Unknown backend 'gpt'" in server.run_failing("set_backend('gpt')")
    assert model.requests == []


@pytest.mark.parametrize(
    ("name", "output", "then", "message"),
    [
        (
            "codex",
            "",
            "sys.stderr.write('Not logged in')",
            "CLI error (exit 0): codex gave no answer. It printed: Not logged in",
        ),
        ("codex", {"type": "turn.failed", "error": {"message": "quota"}}, "sys.exit(1)", "CLI error (exit 1): quota"),
        (
            "claude",
            {"is_error": True, "subtype": "success", "result": "API Error: dummy-123"},
            "",
            "API Error: [hidden]",
        ),
        ("claude", None, "sys.exit(3)", "CLI error (exit 3)"),
        (
            "gemini",
            "",
            "sys.exit('trace\\n' + json.dumps({'error': {'message': 'no auth'}}, indent=1))",
            "(exit 1): no auth",
        ),
        (
            "aider",
            "Aider v0.86.2\n\nlitellm.BadRequestError: too long\n",
            "",
            "(exit 0): litellm.BadRequestError: too long",
        ),
        ("kimi", "", "time.sleep(30)", "CLI timeout after 1s"),
        ("kimi", "", "while True: print('x' * 10**6)", "more than 32 MiB"),
    ],
)
def test_a_failure_is_an_error_and_never_falls_over(serve, fake, model, name, output, then, message):
    fake(name, output, then)
    server = serve(
        "--sub-query-backend", name, "--sub-query-timeout", 1 if "sleep" in then else 30, env=model.variables()
    )
    assert message in server.fail("sub_query", prompt="p")
    assert model.requests == []


@pytest.mark.parametrize(
    ("name", "output", "cost"),
    [
        ("claude", {**OUTPUTS["claude"], "stop_reason": "max_tokens"}, "7 tokens in, 2 out; $0.5000"),
        ("claude", {**OUTPUTS["claude"], "is_error": True}, "7 tokens in, 2 out; $0.5000"),
        ("codex", OUTPUTS["codex"][2:], "7 tokens in, 2 out"),
        ("gemini", {**OUTPUTS["gemini"], "warnings": ["Loop detected"]}, "7 tokens in, 2 out"),
        ("aider", OUTPUTS["aider"] + "Model m has hit a token limit!\n", "7 tokens in, 2 out"),
    ],
)
def test_a_reply_that_is_no_answer_is_paid_for_all_the_same(serve, fake, name, output, cost):
    fake(name, output)
    assert cost in serve("--sub-query-backend", name).fail("sub_query", prompt="p")


def test_aiders_answer_keeps_its_tabs(serve, fake):
    log = "TO LLM 12:00\nUSER p\nLLM RESPONSE 12:01\nASSISTANT a\tb\nASSISTANT \nASSISTANT c\n"
    fake("aider", then=f"open(sys.argv[sys.argv.index('--llm-history-file') + 1], 'w').write({log!r})")
    assert serve().call("sub_query", prompt="p").startswith("a\tb\n\nc\n[")


@pytest.mark.parametrize("status", [0, 1])
def test_kimis_copy_of_the_data_is_removed_and_the_users_sessions_stay(serve, fake, status):
    sessions = Path(os.environ["HOME"], ".kimi-code/sessions")
    own, users = sessions / "wd_cwd_1/session_1", sessions / "wd_cwd_2/session_2"
    own.mkdir(parents=True)
    users.mkdir(parents=True)
    (users / "state.json").write_text('{"cwd": "/project/cwd"}')
    fake("kimi", then=f"json.dump({{'cwd': os.getcwd()}}, open('{own}/state.json', 'w')); sys.exit({status})")
    serve("--sub-query-backend", "kimi").result("sub_query", prompt="p")
    assert list(sessions.glob("*/*")) == [users]


def test_a_cancelled_cli_finishes_into_the_cache(wire, fake, tmp_path):
    starts, go = tmp_path / "starts", tmp_path / "go"
    fake(
        "claude", then=f"open({str(starts)!r}, 'a').write('x')\nwhile not os.path.exists({str(go)!r}): time.sleep(0.01)"
    )
    client = wire()
    client.initialize()
    client.call("load_context", content="a")
    call = client.start("exec_python", code="sub_query('p')")
    assert wait_until(starts.exists)
    client.notify("notifications/cancelled", {"requestId": call})
    assert client.call("exec_python", code="budget()['cost_used']").startswith("0.0")
    go.touch()
    assert client.call("sub_query", prompt="p").startswith("hi\n")
    assert client.call("exec_python", code="budget()['cost_used']").startswith("0.5")
    assert starts.read_text() == "x"


def test_ctrl_c_ends_a_run_at_once_and_leaves_nothing_of_its_sub_query(fake, tmp_path):
    pid = tmp_path / "pid"
    hang = f"if 'Question:' not in open({str(tmp_path / 'claude.json')!r}).read():\n"
    hang += f"  open({str(pid)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    last_call = fake("claude", {"result": "```python\nsub_query('p')\n```"}, hang)
    with subprocess.Popen([ALEPH, "run", "Why?", "--context", "a", "--provider", "cli"]) as run:
        assert wait_until(lambda: pid.exists() and pid.read_text())
        run.send_signal(signal.SIGINT)
        assert run.wait(4) == 130
    assert wait_until(lambda: not is_alive(pid.read_text()), seconds=2)
    assert not os.path.exists(last_call()["cwd"])


def test_what_a_cli_cannot_take_is_refused_first(serve, fake):
    server = serve("--sub-query-backend", "codex")
    assert "CLI backend 'codex' not found" in server.fail("sub_query", prompt="p")
    last_call = fake("codex")
    assert "nothing was sent" in server.fail("sub_query", prompt="p", context_slice="x" * 1_100_000)
    assert "a model's name" in server.fail("sub_query", prompt="p", model="--dangerously-bypass-approvals-and-sandbox")
    with pytest.raises(FileNotFoundError):
        last_call()


def test_the_users_model_and_provider_are_kept_but_not_their_hooks(serve, fake):
    home = Path(os.environ["HOME"])
    for folder in (".claude", ".codex"):
        (home / folder).mkdir()
    (home / ".claude/settings.json").write_text(
        json.dumps({"model": "haiku", "env": {"A": "b"}, "hooks": {"Stop": []}})
    )
    (home / ".codex/config.toml").write_text(
        'model = "mine"\nmodel_provider = "own"\n[mcp_servers.other]\ncommand = "x"\n'
        '[model_providers.own]\nenv_key = "OWN_KEY"\nhttp_headers = { X-Auth = "dummy-456" }\n'
    )
    claude, codex = fake("claude"), fake("codex")
    server = serve(env={"OWN_KEY": "dummy-123"})
    assert "model haiku" in server.call("sub_query", prompt="p", backend="claude")
    assert json.loads(claude()["files"]["settings.json"]) == {"env": {"A": "b"}}
    assert "model mine" in server.call("sub_query", prompt="p", backend="codex")
    arguments = " ".join(codex()["argv"])
    assert ('model_provider="own"' in arguments, "dummy" in arguments, "other" in arguments) == (True, False, False)
    assert {"dummy-123", "dummy-456"} <= set(codex()["env"].values())
    (home / ".codex/config.toml").write_text("model = ")
    assert "Cannot read" in server.fail("sub_query", prompt="q", backend="codex")


def test_codex_gets_its_settings_as_toml_without_their_comments(serve, fake):
    folder = Path(os.environ["HOME"]) / ".codex"
    folder.mkdir()
    (folder / "config.toml").write_text(
        'profile = "work"\nmodel_context_window = 9000 # remark\n[analytics]\nenabled = false\n'
        '[profiles.work]\nmodel_provider = "a.b"\n'
        '[model_providers."a.b"]\nname = \'say "hi"\'\nquery_params.v = [1, # remark\n 2.5]\n'
    )
    codex = fake("codex")
    serve().call("sub_query", prompt="p", backend="codex")
    argv = codex()["argv"]
    passed = "\n".join(value for flag, value in itertools.pairwise(argv) if flag == "-c")
    settings = tomllib.loads(passed)
    assert "remark" not in passed
    assert settings["model_context_window"] == 9000
    assert settings["analytics"] == {"enabled": False}
    assert settings["model_providers"] == {"a.b": {"name": 'say "hi"', "query_params": {"v": [1, 2.5]}}}


@pytest.mark.parametrize("ending", ["it exits", "cancel, then the time-out", "the client leaves", "kill the server"])
def test_nothing_that_a_cli_starts_is_left(wire, fake, tmp_path, ending):
    pids = tmp_path / "pids"
    start_child = "child = subprocess.Popen(['/bin/sleep', '60'])\n"
    start_child += f"open({str(pids)!r}, 'w').write(f'{{os.getpid()}} {{child.pid}}')"
    fake("claude", then=start_child + ("" if ending == "it exits" else "; time.sleep(60)"))
    client = wire("--sub-query-timeout", 1.5 if "time-out" in ending else 60)
    client.initialize()
    call = client.start("sub_query", prompt="p")
    assert wait_until(lambda: pids.exists() and pids.read_text())
    if ending == "it exits":
        assert client.text(call).startswith("hi\n")
    elif ending == "cancel, then the time-out":
        client.notify("notifications/cancelled", {"requestId": call})
    elif ending == "the client leaves":
        client.process.stdin.close()
    else:
        client.process.send_signal(signal.SIGKILL)
    assert wait_until(lambda: not any(is_alive(pid) for pid in pids.read_text().split()), seconds=4)
