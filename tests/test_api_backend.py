"""What OpenAI-compatible providers really send."""

import email.utils
import socket
import time

import pytest

from support.model_server import DROP, Raw, completion, error


@pytest.mark.parametrize(
    "responses",
    [
        [completion("42", reasoning_content="Let me see.")],
        [completion("<think>\n6 * 7\n</think>\n\n42")],
        [completion("6 * 7\n</think>\n\n42")],
        [completion("hmm</think>42")],
        [completion("hmm</thinking> 42")],
        [completion([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "42"}])],
        [completion("42", {"prompt_tokens": None, "completion_tokens": None}, finish_reason=None)],
        [error(200, "upstream failed"), "42"],
        [DROP, "42"],
        [Raw(200, '{"choices": [{"mess'), "42"],
        [Raw(502, "<html>Bad gateway</html>"), error(529, "overloaded"), "42"],
    ],
)
def test_the_answer_comes_through(asking, model, responses):
    model.play(*responses)
    assert asking().call("sub_query", prompt="p", context_slice="s").startswith("42\n[")
    assert len(model.requests) == len(responses)


@pytest.mark.parametrize(
    ("response", "cause", "requests"),
    [
        (completion(None), "reply was empty", 1),
        (completion(" \n"), "reply was empty", 1),
        (completion(None, reasoning="hm"), "empty but for its reasoning", 1),
        (completion("<think>never ends"), "empty but for its reasoning", 1),
        (completion("Half an ans", finish_reason="length"), "cut short by the token limit", 1),
        (completion("Half", finish_reason="content_filter"), "content_filter", 1),
        (completion(None, refusal="I cannot."), "refused: I cannot.", 1),
        (error(200, "no such model", code=404), "API error 200: no such model", 1),
        (error(200, "still down", {"Retry-After": 0}), "API error 200: still down", 7),
        (error(401, "Wrong key dummy-123"), "API error 401: Wrong key [hidden]", 1),
        (error(429, "Pay up", code="insufficient_quota"), "out of quota", 1),
        (error(429, "Tomorrow", {"Retry-After": 86400}), "asks to wait 86400 s", 1),
        (error(400, "max_tokens is too large: 8192"), "API error 400: max_tokens is too large", 1),
        (Raw(400, {"error": "plain words"}), "API error 400: plain words", 1),
        (Raw(200, "<html>Welcome</html>"), "not a chat completion", 1),
        (Raw(307, "", {"Location": "/elsewhere"}), "Redirects are not followed", 1),
        (completion("0", {"prompt_tokens": 2048, "completion_tokens": 1}), "The prompt was cut", 1),
    ],
)
def test_a_failure_names_its_cause_and_is_not_cached(asking, model, response, cause, requests):
    model.play(response)
    server = asking()
    question = {"prompt": "p", "context_slice": "some words " * 10_000}
    failure = server.fail("sub_query", **question)
    assert cause in failure
    assert failure.endswith("calls left]")
    assert len(model.requests) == requests
    model.play("fine")
    assert server.call("sub_query", **question).startswith("fine")


def test_a_tag_inside_an_answer_stays(asking, model):
    model.play("It prints <think> and </think>\nboth.")
    assert asking().call("sub_query", prompt="p").startswith("It prints <think> and </think>\nboth.")


def test_mimos_key_does_not_go_to_another_url(serve, model):
    env = {"MIMO_API_KEY": "dummy-123", "ALEPH_SUB_QUERY_MODEL": "mock"}
    refusal = serve(env={**env, "ALEPH_SUB_QUERY_URL": model.origin}).fail("sub_query", prompt="p")
    assert ("Set ALEPH_SUB_QUERY_API_KEY" in refusal, model.requests) == (True, [])
    serve(env={**env, "OPENAI_BASE_URL": model.origin}).call("sub_query", prompt="p")
    assert model.requests[0].headers["authorization"] == "Bearer dummy-123"


def test_usage_is_the_providers_or_a_marked_estimate(asking, model):
    server = asking()
    model.play(completion("a", {"prompt_tokens": 1200, "completion_tokens": 30, "cost": 0.25}))
    assert server.run("sub_query('one')").endswith("[1 model call; 1,200 tokens in, 30 out; $0.2500; 999 calls left]")
    model.play(completion("four"))
    assert "10 tokens in, 1 out (estimated)" in server.run("sub_query('x' * 40)")
    assert server.run("b = budget(); b['tokens_used'], b['tokens_are_estimated'], b['cost_used']").startswith(
        "(1241, True, 0.25)"
    )


@pytest.mark.parametrize("refused", ["max_tokens", "max_completion_tokens"])
def test_either_name_for_the_token_limit(asking, model, refused):
    model.script = lambda request: (
        error(400, f"Unsupported parameter: '{refused}'") if refused in request.body else "ok"
    )
    server = asking(ALEPH_SUB_QUERY_MAX_TOKENS="77")
    assert server.run("sub_query('a'), sub_query('b')").startswith("('ok', 'ok')")
    assert len(model.requests) == (3 if refused == "max_tokens" else 2)
    assert [value for name, value in model.requests[-1].body.items() if name.startswith("max_")] == [77]


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
def test_the_wait_that_a_provider_asks_for_is_kept(asking, model, form):
    server, times = asking(), []
    date = email.utils.formatdate(time.time() + 2.5, usegmt=True)
    headers = {"seconds": {"Retry-After": 1}, "milliseconds": {"retry-after-ms": 1000}, "date": {"Retry-After": date}}
    model.script = lambda _: (
        times.append(time.monotonic()) or (error(429, "wait", headers[form]) if len(times) == 1 else "ok")
    )
    server.call("sub_query", prompt="p")
    assert times[1] - times[0] >= 1


def test_a_slow_provider_times_out(asking, model):
    model.script = lambda _: time.sleep(1) or "late"
    server = asking()
    server.call("configure", sub_query_timeout=0.2)
    assert "API timeout after 0.2s" in server.fail("sub_query", prompt="p")


def test_a_bad_set_up_does_not_drain_the_budget(asking, model):
    model.play(error(401, "Wrong key"))
    assert "500 of 500 sub-queries failed" in asking().run_failing("sub_query_batch('p', range(500))")
    assert len(model.requests) < 30
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = asking(
            ALEPH_SUB_QUERY_URL=f"http://user:dummy-456@127.0.0.1:{closed.getsockname()[1]}/v1?key=dummy-789"
        )
        failure = server.run_failing("sub_query_batch('p', range(50))")
    assert ("Cannot connect to http://127.0.0.1" in failure, "dummy" in failure) == (True, False)
    assert server.run("budget()['sub_queries_left']") == "1000"
    server.call("configure", sandbox_timeout=1)
    assert "timeout" in server.run_failing("while True:\n  try: sub_query('p')\n  except SubQueryError: pass")


def test_no_key_shows_anywhere(asking, model):
    model.script = lambda request: f"You sent {request.headers['authorization']}"
    server = asking("--unrestricted")
    replies = [
        server.run("import os; sub_query('p'), get_config(), dict(os.environ)"),
        server.call("get_status", output="json"),
    ]
    assert "You sent Bearer [hidden]" in replies[0]
    assert "dummy-123" not in "".join(replies)


def test_what_is_missing_is_named(asking, model):
    no_key = asking(ALEPH_SUB_QUERY_API_KEY="${KEY}", OPENAI_API_KEY="dummy-456").fail("sub_query", prompt="p")
    assert ("No API key found" in no_key, "API key not found" in no_key) == (True, True)
    assert "No model configured" in asking(ALEPH_SUB_QUERY_MODEL="").fail("sub_query", prompt="p")
    assert "No API key found" in asking(ALEPH_SUB_QUERY_URL="", ALEPH_SUB_QUERY_API_KEY="").fail(
        "sub_query", prompt="p"
    )
    assert model.requests == []


def test_openai_variables_and_an_env_file_work_and_skip_the_proxy(aleph, model, workspace):
    lines = [f"OPENAI_BASE_URL={model.origin}/v1/", "OPENAI_API_KEY=dummy-456", "ALEPH_SUB_QUERY_MODEL=mock"]
    (workspace / ".env").write_text("\n".join(lines))
    env = {"HTTP_PROXY": f"{model.origin}/proxy"}
    result = aleph("exec", "-", "--env-file", ".env", "-c", "print(sub_query('p', ctx))", input="data", env=env)
    assert (result.stdout, "1 model call" in result.stderr) == ("echo data\n", True)
    assert (model.requests[0].path, model.requests[0].headers["authorization"]) == (
        "/v1/chat/completions",
        "Bearer dummy-456",
    )


def test_ordinary_settings_are_not_hidden_in_answers(asking, model):
    server = asking(TOKEN_LIMIT="100000", SORT_KEY="user_id", ALEPH_SUB_QUERY_API_KEY="not-needed")
    text = "1000000 user_id not-needed\nstray </think>\nlast"
    assert server.call("sub_query", prompt="p", context_slice=text).startswith(f"echo {text}\n")


def test_learning_the_limits_name_costs_no_budget_and_a_wrong_guess_is_unlearnt(asking, model):
    model.script = lambda request: error(400, "Unsupported: max_tokens") if "max_tokens" in request.body else "ok"
    assert asking("--max-sub-queries", 16).run("sub_query_batch('p', range(16)).count('ok')").startswith("16")
    model.play(error(400, "odd max_tokens"), error(400, "Unknown: max_completion_tokens"), "ok")
    server = asking()
    server.fail("sub_query", prompt="p")
    server.call("sub_query", prompt="p")
    assert "max_tokens" in model.requests[-1].body


def test_twins_share_a_failure_and_cut_prompts_stop_no_other(asking, model):
    model.play(completion("Half", finish_reason="length"))
    server = asking()
    assert "[1 model call;" in server.run_failing("sub_query_batch('p', ['same'] * 30)")
    model.play(completion("ok", {"prompt_tokens": 4096}))
    batch = "sub_query_batch('p', ['1,2,' * 9000 + str(n) for n in range(24)] + list(range(40)))"
    assert "24 of 64 sub-queries failed" in server.run_failing(batch)
