"""Fan-out, the cache, validation and the budget, against a scripted model."""

import itertools
import random
import threading
import time

import pytest

from support.model_server import DROP, SEPARATOR, cell, error
from support.processes import wait_until

CATCHING = "try:\n  {}\nexcept SubQueryError as failed:\n  print(failed.results, list(failed.errors))"


def test_the_tool_sends_the_prompt_and_slice_and_says_what_it_used(asking, model):
    server = asking()
    assert server.call("sub_query", prompt="Count.", context_slice="é" * 300_000, model="small").endswith("calls left]")
    (request,) = model.requests
    assert request.message == "Count." + SEPARATOR + "é" * 300_000
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions", "Bearer dummy-123")
    assert (request.body["model"], "temperature" in request.body) == ("small", False)
    model.play("Four.")
    assert server.call("sub_query", prompt="2 + 2?") == (
        "Four.\n[No context_slice was given, so the prompt was sent alone.]\n"
        f"[Data sent to the api backend at {model.origin}/v1, model mock.]\n"
        "[1 model call; 2 tokens in, 2 out; 998 calls left]"
    )
    assert "Data sent" not in server.call("sub_query", prompt="3 + 1?")


def test_counts_over_chunks_add_up(asking, model):
    model.script = lambda request: str(request.slice.count("ERROR"))
    server = asking()
    server.load("".join(f"{n} {'ERROR' if n % 100 == 0 else 'fine'} é\n" for n in range(64_200)))
    reply = server.run("sum(sub_query_batch('Count', chunk_lines(100_000), schema={'type': 'integer'}))")
    assert reply.startswith("642\n")
    assert reply.splitlines()[-1].startswith(f"[{len(model.requests)} model calls; ")


def test_a_batch_is_parallel_bounded_and_ordered_and_the_rest_finish(asking, model):
    wave = threading.Barrier(8)

    def script(request):
        wave.wait(20)
        return error(400, "bad five") if request.slice == "5" else f"echo {request.slice}"

    model.script = script
    server = asking(ALEPH_SUB_QUERY_CONCURRENCY="8")
    batch = "sub_query_batch('p', map(str, range(16)))"
    expected = [None if n == 5 else f"echo {n}" for n in range(16)]
    assert server.run(CATCHING.format(batch)).startswith(f"{expected} [5]\n")
    assert model.most_in_flight == 8
    model.play(error(400, "bad five"))
    failure = server.run_failing(batch)
    assert "SubQueryError: 1 of 16 sub-queries failed" in failure
    assert "index 5: API error 400: bad five" in failure
    model.play("mended")
    assert "[1 model call; 15 cached;" in server.run(batch)
    assert len(model.requests) == 18


def test_a_thousand_slices_through_a_flaky_provider(asking, model):
    rng, faults = random.Random(1), [error(429, "slow down"), error(500, "oops"), DROP]
    model.script = lambda request: rng.choice(faults) if rng.random() < 0.1 else f"echo {request.slice}"
    server = asking("--max-sub-queries", 2000)
    assert server.run("sub_query_batch('p', range(1000)) == [f'echo {n}' for n in range(1000)]").startswith("True")
    assert server.run("budget()['sub_queries_used']") == str(len(model.requests))


def test_it_slows_down_when_the_provider_pushes_back(asking, model):
    def script(request):
        if model.in_flight > 3:
            return error(429, "too many at once")
        time.sleep(0.01)
        return "fine"

    model.script = script
    assert asking().run("sub_query_batch('p', range(100)).count('fine')").startswith("100")
    assert len(model.requests) < 170


def test_after_a_cancel_a_rerun_pays_only_for_what_is_missing(wire, model, monkeypatch):
    for name, value in {**model.variables(), "ALEPH_SUB_QUERY_CONCURRENCY": "2"}.items():
        monkeypatch.setenv(name, value)
    release = threading.Event()
    model.script = lambda request: "done" if int(request.slice) < 10 or release.wait(20) else DROP
    client = wire()
    client.initialize()
    client.call("load_context", content="a")
    arguments = {"code": "sub_query_batch('p', range(30)).count('done')"}
    call = client.send("tools/call", {"name": "exec_python", "arguments": arguments, "_meta": {"progressToken": 1}})
    assert wait_until(lambda: client.request("ping") and client.notifications)
    assert client.notifications[0]["params"]["message"] == "10 of 30 sub-queries done"
    client.notify("notifications/cancelled", {"requestId": call})
    assert client.call("exec_python", code="budget()['sub_queries_left']").startswith("988")
    release.set()
    assert len(model.requests) == 12
    assert client.call("exec_python", **arguments).startswith("30\n[18 model calls; 12 cached;")


def test_the_cache_goes_by_the_whole_request(asking, model):
    counter = itertools.count()
    model.script = lambda _: str(next(counter))
    server = asking()
    assert server.run("sub_query_batch('p', ['twin'] * 5)").startswith(str(["0"] * 5))
    calls = ["'p', 'twin'", "'p', 'twin', model='b'", "'pt', 'win'", "'p', 'twin', schema={}"]
    assert [server.run(f"sub_query({call})").split()[0] for call in calls] == ["'0'", "'1'", "'2'", "3"]
    assert server.run("sub_query('p', 'twin', cache=False), sub_query('p', 'twin')").startswith("('4', '4')")


def test_the_clock_stops_only_while_a_model_works(asking, model):
    model.script = lambda _: time.sleep(1.5) or "late"
    server = asking("--timeout", 1)
    assert server.run("sub_query('p')").startswith("'late'")
    assert "exceeded 1.0s timeout" in server.run_failing("while True: sub_query('p')")


def test_a_batch_that_cannot_fit_is_refused_before_its_first_call(asking, model):
    server = asking("--max-sub-queries", 5)
    refusal = server.run_failing("sub_query_batch('p', range(40))")
    assert "Sub-query budget exceeded: this needs 40 calls, and 5 of 5 are left" in refusal
    assert ("--max-sub-queries" in refusal, model.requests) == (True, [])
    assert "limit left out 36 of 40" in server.run("sub_query_batch('p', range(40), limit=4)")
    model.play(error(500, "down"))
    assert "It was not retried. Sub-query budget exceeded" in server.fail("sub_query", prompt="more")
    assert len(model.requests) == 5
    assert server.run("len(sub_query_batch('p', range(4)))").startswith("4")


def test_the_variable_caps_the_server_unless_the_flag_is_given(asking, model):
    batch = "len(sub_query_batch('p', range(40)))"
    assert "5 of 5 are left" in asking(ALEPH_MAX_SUB_QUERIES="5").run_failing(batch)
    assert model.requests == []
    server = asking("--max-sub-queries", 100, ALEPH_MAX_SUB_QUERIES="5")
    assert server.run(batch).startswith("40")
    model.script = lambda request: cell(f"FINAL({batch.replace('p', 'q')})") if request.question else "fine"
    assert server.call("sub_aleph", query="How many?").startswith("40")


@pytest.mark.parametrize(
    ("schema", "reply", "value"),
    [
        ({"type": "integer"}, "1.0", 1),
        ({"type": "integer"}, "9007199254740993.00", 9007199254740993),
        ({"items": {"type": ["integer", "string"]}}, '[1e3, -2.0, "\\" 3.0"]', [1000, -2, '" 3.0']),
        (
            {"properties": {"n": {"$ref": "#/$defs/n"}, "x": {"maximum": 1}}, "$defs": {"n": {"type": "integer"}}},
            '{"n": 2.0, "x": 1.0}',
            {"n": 2, "x": 1.0},
        ),
    ],
)
def test_a_schemas_integer_is_an_int(asking, model, schema, reply, value):
    model.play(reply)
    assert asking().run(f"print(sub_query('p', schema={schema}))").splitlines()[0] == str(value)


def test_a_schema_is_checked_retried_and_parsed(asking, model):
    server = asking()
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model.play("Sure!", '{"n": "x"}', 'Here:\n```json\n{"n": 100000000000000000000001}\n```')
    assert server.run(f"sub_query('p', schema={schema})").startswith("{'n': 100000000000000000000001}")
    assert '"required":["n"]' in model.requests[0].message
    assert "at '/n'" in model.requests[2].message
    assert server.call("sub_query", prompt="q", schema=schema).startswith('{"n": 1000')
    model.play("never")
    assert "after 3 attempt(s). It was: never" in server.run_failing(f"sub_query('r', schema={schema})")
    sent = len(model.requests)
    for bad in [{"type": "whole"}, {"$ref": f"{model.origin}/schema"}, {"$ref": "file:///etc/hostname"}]:
        assert "not a valid JSON Schema" in server.fail("sub_query", prompt="s", schema=bad)
    assert len(model.requests) == sent


@pytest.mark.parametrize("regex", ["^- ", r"(?<=\n)- \w+$"])
def test_a_validation_regex_is_pythons(asking, model, regex):
    model.play("prose", "Findings:\n- one")
    server = asking(
        ALEPH_SUB_QUERY_VALIDATION_REGEX=regex, ALEPH_SUB_QUERY_MAX_RETRIES="1", ALEPH_SUB_QUERY_RETRY_PROMPT="Bullets!"
    )
    assert server.run("sub_query('p')").startswith(r"'Findings:\n- one'")
    assert model.requests[1].message == f"p\n\nBullets!\nThe last reply failed validation regex {regex}."
    strict = "try: sub_query_strict('q', validate_regex='^\\\\d+$', max_retries=2)\nexcept ValueError as e: print(e)"
    assert "failed validation regex ^\\d+$ after 3 attempt(s)" in server.run(strict)
    assert "Invalid regex" in server.run_failing("sub_query_strict('r', validate_regex='(')")
    assert len(model.requests) == 5


def test_mistakes_in_the_arguments_cost_nothing(asking, model):
    server = asking()
    assert "TypeError: context_slices must be a list" in server.run_failing("sub_query_batch('p', ctx)")
    assert "TypeError: prompts must be a list" in server.run_failing("sub_query_map('p')")
    assert "ValueError: context_slices must have the same length" in server.run_failing("sub_query_map(['a'], [])")
    assert "ValueError: limit must be > 0" in server.run_failing("sub_query_map(['a'], limit=0)")
    assert (server.run("sub_query_map([])"), model.requests) == ("[]", [])
    assert "sub_query_batch(prompt, context_slices" in server.run("help()")
    server.run("sub_query_map(['a', 'b', 'c'], [None, ['é'], 'z'], parallel=False)")
    assert [request.message for request in model.requests] == ["a", f'b{SEPARATOR}[\n  "é"\n]', f"c{SEPARATOR}z"]
