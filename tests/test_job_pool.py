"""Many searches, queries and documents at once: they queue for a few workers, and none times another out."""

import os
import threading
import time

import pytest

from support.processes import descendants, wait_until

WIDTH = max(2, len(os.sched_getaffinity(0)))
# The pool's width and its spare slots.
MOST_WORKERS = WIDTH + 4
# The backreference needs `re`, which takes twice as long for each further letter.
BACKTRACKING = r"^(a+)+\1b|needle"
STUCK = "a" * 60 + "!b\n"


@pytest.fixture
def started(wire):
    def start(*flags):
        client = wire(*flags)
        client.initialize()
        return client

    return start


def workers(client):
    """Each has a keeper beside it."""
    return len(descendants(client.process.pid)) // 2


def replies_and_most_workers(client, calls):
    replies = []
    reader = threading.Thread(target=lambda: replies.extend(map(client.text, calls)))
    reader.start()
    most = 0
    while reader.is_alive():
        most = max(most, workers(client))
        time.sleep(0.02)
    return replies, most


def start_stuck_searches(client, count):
    client.call("load_context", content=STUCK, context_id="stuck")
    return [client.start("search_context", pattern=BACKTRACKING, context_id="stuck") for _ in range(count)]


def cancel(client, calls):
    for call in calls:
        client.notify("notifications/cancelled", {"requestId": call})


def test_fifty_backtracking_searches_all_answer_from_a_few_workers(started):
    client = started("--timeout", 3)
    client.call("load_context", content="a" * 21 + "!b\nthe needle\n")
    calls = [client.start("search_context", pattern=BACKTRACKING) for _ in range(50)]
    replies, most = replies_and_most_workers(client, calls)
    assert ["the needle" in reply for reply in replies] == [True] * 50
    assert 0 < most <= MOST_WORKERS
    assert wait_until(lambda: workers(client) <= 2)


def test_heavy_searches_in_the_server_do_not_time_each_other_out(started):
    client = started()
    client.call("load_context", content="één twee drie vier vijf\n" * 200_000 + "het 12 einde\n")
    pattern = r"(\w+ ){3}\w+$|\d"
    began = time.monotonic()
    alone = client.call("search_context", pattern=pattern)
    assert "200,001" in alone
    client.call("configure", sandbox_timeout=max(0.2, 8 * (time.monotonic() - began)))
    calls = [client.start("search_context", pattern=pattern) for _ in range(50)]
    assert ["200,001" in client.text(call) for call in calls] == [True] * 50


def test_stuck_jobs_do_not_hold_up_quick_ones(started):
    client = started("--timeout", 600)
    client.call("load_context", content="aa!b\nthe needle\n")
    start_stuck_searches(client, WIDTH + 1)
    assert wait_until(lambda: workers(client) > WIDTH)
    began = time.monotonic()
    for _ in range(40):
        assert "the needle" in client.call("search_context", pattern=BACKTRACKING)
    assert time.monotonic() - began < 15


def test_a_cells_clock_stands_still_while_its_query_waits(started):
    client = started("--timeout", 4)
    client.call("load_context", content="n\n1\n2\n")
    # Two rounds of them hold the pool for longer than the cell's time-out.
    stuck = start_stuck_searches(client, 2 * MOST_WORKERS)
    assert wait_until(lambda: workers(client) == MOST_WORKERS)
    cell = client.start("exec_python", code="sql('SELECT sum(n) AS total FROM ctx')")
    time.sleep(5)
    cancel(client, stuck)
    assert "[{'total': 3}]" in client.text(cell)


def test_a_query_that_waits_can_be_cancelled(started):
    client = started("--timeout", 600)
    client.call("load_context", content="n\n1\n2\n")
    start_stuck_searches(client, MOST_WORKERS)
    assert wait_until(lambda: workers(client) == MOST_WORKERS)
    client.call("exec_python", code="kept = 41")
    waiting = client.start("exec_python", code="sql('FROM ctx')")
    time.sleep(0.5)
    cancel(client, [waiting])
    assert "42" in client.call("exec_python", code="kept + 1")


@pytest.mark.parametrize(("rows", "most_kept"), [(2, 0), (30_000, 16)])
def test_tables_that_were_queried_hold_few_descriptors(started, workspace, rows, most_kept):
    (workspace / "data").mkdir()
    for number in range(30):
        (workspace / "data" / f"t{number}.csv").write_text("n,word\n" + f"{number},something\n" * rows)
    client = started("--enable-actions", "--no-autosave", "--timeout", 120)
    client.call("load_file", path="data")
    client.call("exec_python", code="sql('SELECT 1')")
    descriptors = f"/proc/{client.process.pid}/fd"
    before = len(os.listdir(descriptors))
    code = "[sql(f'SELECT max(n) AS n FROM t{n}')[0]['n'] for n in [*range(30), 0]]"
    assert str([*range(30), 0]) in client.call("exec_python", code=code)
    # A checkpoint may be under way, with a socket or two.
    assert len(os.listdir(descriptors)) <= before + most_kept + 4
