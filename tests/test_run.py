"""`aleph run`, `aleph shell`, and their traces."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest

from support.model_server import cell
from support.processes import descendants, is_alive, wait_until
from support.wire import ALEPH


@pytest.fixture
def run(aleph, model):
    return lambda *arguments, **options: aleph(*arguments, env=model.variables(), **options)


def test_a_piped_run_prints_the_answer_alone(run, model, workspace):
    (workspace / "app.log").write_text("ok\nERROR disk full\n")
    model.play(cell("cite('disk full'); grep('ERROR')"), "FINAL(The disk)")
    done = run("run", "Why?", "--context-file", "app.log")
    assert (done.returncode, done.stdout, done.stderr) == (0, "The disk\n", "")
    assert "19 chars, 2 lines, from app.log" in model.requests[0].message

    model.play(cell("cite('disk full'); FINAL(len(ctx))"))
    response = json.loads(
        run("run", "Why?", "--context-stdin", "--json", "--include-trajectory", input="disk full").stdout
    )
    assert (response["answer"], response["prompt"], response["citations"][0]["place"]) == ("9", "Why?", "line 1")
    assert response["trajectory"][0]["action"]["action_type"] == "code"


def test_what_the_variable_holds(run, model, workspace):
    (workspace / "a.json").write_text('{"n":\n 12345678901234567890123}')
    (workspace / "b.jsonl").write_text('{"n": 1}\n\n{"n": 2}\n')
    model.play(cell("FINAL((data, line_count(), files()))"))

    def holds(*arguments):
        done = run("run", "q", "--context-var", "data", *arguments)
        return done.stdout.strip() or done.stderr

    assert holds("-f", "a.json") == "({'n': 12345678901234567890123}, 2, [])"
    assert holds("-f", "b.jsonl") == "([{'n': 1}, {'n': 2}], 3, [])"
    assert holds("-f", "b.jsonl", "--context-format", "text").startswith("""('{"n": 1}""")
    assert holds("-f", "a.json", "-f", "b.jsonl").endswith("5, ['a.json', 'b.jsonl'])")
    assert "not valid JSON at line 3" in holds("-f", "b.jsonl", "--context-format", "json")
    assert holds() == "('', 0, [])"


def test_a_run_that_fails_exits_with_1(run, model, workspace):
    done = run("run", "q", "-f", "missing.log", "--json")
    assert (done.returncode, json.loads(done.stdout)["error_type"], model.requests) == (1, "cli_error", [])
    assert "missing.log" in done.stderr
    (workspace / "data.jsonl").write_text("{}\n")
    assert "would overwrite" in run("run", "q", "-f", "data.jsonl", "--trace", "./data.jsonl").stderr
    assert (workspace / "data.jsonl").read_text() == "{}\n"
    model.play(cell("print('so far')"))
    (workspace / "limits.json").write_text('{"max_iterations": 9, "max_depth": 0}')
    done = run("run", "q", "--config", "limits.json", "--max-iterations", 2)
    assert (done.returncode, done.stdout, len(model.requests)) == (1, "so far\n", 2)
    assert "Max iterations reached" in done.stderr


def test_the_shell_keeps_the_variables_and_the_conversation(run, model):
    model.play(cell("n = len(ctx); FINAL(n)"), cell("FINAL(n * 2)"))
    done = run("shell", "--context", "four", "--max-iterations", 1, input="How long?\n\nAnd doubled?\nexit\nMore?\n")
    assert (done.returncode, done.stdout) == (0, "4\n8\n")
    assert model.requests[1].question == "How long?"
    assert model.requests[1].message.startswith("Question: And doubled?")


def test_ctrl_c_stops_at_once_and_keeps_the_trace(model, workspace):
    def script(request):
        if request.question is None:
            time.sleep(0 if request.slice < "c" else 20)
            return "seen"
        return cell("print('\\x1b[2Jstart')" if request.turn == 1 else "sub_query_batch('p', list('abcd'))")

    model.script = script
    screen, terminal = pty.openpty()
    command = [ALEPH, "run", "q", "--trace", "t.jsonl", "--trace", "t.html"]
    env = {**os.environ, **model.variables(), "TERM": "xterm"}
    with subprocess.Popen(command, env=env, stderr=terminal, stdout=subprocess.PIPE) as process:
        os.close(terminal)
        drawn = b""
        while b"2 of 4 sub-queries done" not in drawn:
            drawn += os.read(screen, 4096)
        children = descendants(process.pid)
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130
    os.close(screen)
    assert b"turn 1, " in drawn
    assert b"\x1b[2Jstart" not in drawn
    spans = [json.loads(line) for line in (workspace / "t.jsonl").read_text().splitlines()]
    assert [span["kind"] for span in spans] == ["turn", "cell", "turn", "sub_queries", "cell", "run"]
    assert "The run was cancelled" in (workspace / "t.html").read_text()
    assert wait_until(lambda: not any(map(is_alive, children)))


def test_anthropics_key_does_not_go_to_another_vendors_url(aleph, model):
    done = aleph("run", "Why?", "--base-url", model.origin, "--model", "gpt-4o", env={"ANTHROPIC_API_KEY": "dummy-123"})
    assert (done.returncode, model.requests) == (1, [])
    assert "ANTHROPIC_API_KEY is sent only" in done.stderr


def test_a_trace_does_not_overwrite_loaded_data(run, workspace):
    (workspace / "a.jsonl").write_text("{}")
    assert "that is the data" in run("run", "Why?", "--load", "a.jsonl", "--trace", "a.jsonl").stderr
    assert (workspace / "a.jsonl").read_text() == "{}"
