"""An answer is paid for once: after a cancel, by two servers, and by a server that was stopped."""

import os
import signal
import threading
import time

import pytest

from support.model_server import error
from support.processes import status, wait_until

BATCH = "sub_query_batch('p', range(16)) == [f'echo {n}' for n in range(16)]"


@pytest.fixture
def release(model):
    """The model answers only once this is set."""
    event, script = threading.Event(), model.script
    model.script = lambda request: event.wait(30) and script(request)
    yield event
    event.set()


@pytest.fixture
def start(wire, model):
    def start(*flags, **env):
        client = wire(*flags, env={**os.environ, **model.variables(), **env})
        client.initialize()
        client.call("load_context", content="a")
        return client

    return start


def cancel_in_flight(client, model, code, requests):
    call = client.start("exec_python", code=code)
    assert wait_until(lambda: model.in_flight == requests)
    client.notify("notifications/cancelled", {"requestId": call})
    # Cells take turns, so the cancelled one has returned.
    assert client.call("exec_python", code="1 + 1").startswith("2")
    assert model.in_flight == requests


def tokens_used(client):
    return int(client.call("exec_python", code="budget()['tokens_used']").split()[0])


def test_requests_in_flight_finish_and_are_counted_and_the_rest_are_not_sent(start, model, release):
    client = start(ALEPH_SUB_QUERY_CONCURRENCY="4")
    cancel_in_flight(client, model, BATCH, 4)
    release.set()
    billed = sum(len(request.message) // 4 + 3 for request in model.requests)
    assert wait_until(lambda: tokens_used(client) == billed)
    assert len(model.requests) == 4
    assert client.call("exec_python", code=BATCH).startswith("True\n[12 model calls; 4 cached;")
    assert len(model.requests) == 16


def test_retries_join_the_requests_in_flight_and_need_no_budget(start, model, release):
    client = start("--max-sub-queries", 16)
    cancel_in_flight(client, model, BATCH, 16)
    cancel_in_flight(client, model, BATCH, 16)
    retry = client.start("exec_python", code=BATCH)
    time.sleep(0.3)
    release.set()
    assert client.text(retry).startswith("True\n[0 model calls; 16 cached;")
    assert len(model.requests) == 16


def test_the_cells_clock_stops_while_a_retry_waits(start, model, release):
    client = start("--timeout", 1)
    cancel_in_flight(client, model, BATCH, 16)
    retry = client.start("exec_python", code=f"import time; right = {BATCH}; time.sleep(0.1); right")
    time.sleep(1.5)
    release.set()
    assert client.text(retry).startswith("True\n")


@pytest.mark.parametrize(("late", "requests"), [("7", 1), ("seven", 2), (error(500, "down"), 2)])
def test_a_reply_that_came_after_a_cancel_is_checked(start, model, late, requests):
    release = threading.Event()
    model.script = lambda _: release.wait(30) and (late if len(model.requests) == 1 else "7")
    client, code = start(), "sub_query('p', schema={'type': 'integer'})"
    cancel_in_flight(client, model, code, 1)
    release.set()
    assert client.call("exec_python", code=code).startswith("7\n")
    assert len(model.requests) == requests


def test_a_server_whose_client_leaves_keeps_the_answers_in_flight(start, model, release):
    first = start("--enable-actions")
    cancel_in_flight(first, model, BATCH, 16)
    first.process.stdin.close()
    time.sleep(1)
    release.set()
    assert first.process.wait(10) == 0
    assert start("--enable-actions").call("exec_python", code=BATCH).startswith("True\n[0 model calls; 16 cached;")


def test_two_live_servers_see_each_others_answers(start, model):
    servers = [start("--enable-actions"), start("--enable-actions")]
    for prompt in "abcd":
        payer, other = servers
        assert "[1 model call;" in payer.call("sub_query", prompt=prompt)
        assert "[0 model calls; 1 cached;" in other.call("sub_query", prompt=prompt)
        servers.reverse()


def test_two_servers_share_one_batch(start, model, release):
    servers = [start("--enable-actions", ALEPH_SUB_QUERY_CONCURRENCY="4") for _ in range(2)]
    calls = [server.start("exec_python", code=BATCH) for server in servers]
    assert wait_until(lambda: model.in_flight == 8)
    release.set()
    assert all(server.text(call).startswith("True") for server, call in zip(servers, calls, strict=True))
    assert len(model.requests) == 16


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_server_that_died_or_stopped_holds_no_other_up(start, model, release, ending):
    first, second = start("--enable-actions"), start("--enable-actions", "--sub-query-timeout", 2)
    first.start("sub_query", prompt="p", context_slice="s")
    assert wait_until(lambda: model.in_flight == 1)
    call = second.start("sub_query", prompt="p", context_slice="s")
    first.process.send_signal(ending)
    assert wait_until(lambda: model.in_flight == 2)
    release.set()
    assert second.text(call).startswith("echo s\n")


def test_a_server_that_was_stopped_past_its_time_out_reads_its_answers(start, model, release):
    client = start("--sub-query-timeout", 2)
    call = client.start("exec_python", code=BATCH)
    assert wait_until(lambda: model.in_flight == 16)
    client.process.send_signal(signal.SIGSTOP)
    assert wait_until(lambda: status(client.process.pid, "State") == "T")
    release.set()
    time.sleep(2.5)
    client.process.send_signal(signal.SIGCONT)
    assert client.text(call).startswith("True\n")
    assert len(model.requests) == 16


def test_a_cancelled_turn_pays_for_its_prompt(start, model, release):
    client = start()
    cancel_in_flight(client, model, "sub_aleph('Why?', 'text')", 1)
    assert tokens_used(client) > 100
