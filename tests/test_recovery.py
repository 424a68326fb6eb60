"""Whatever a cell does, the work from before it survives, and no process is left behind."""

import os
import resource
import signal
import time

import pytest

from support.processes import descendants, is_alive, status, wait_until

SET_UP = "import random; random.seed(1); rows = [1, 2]\ndef total(): return sum(rows)"
TIMEOUT = "Code execution exceeded 1.0s timeout"
DISASTERS = {
    "endless loop": ("while True: pass", TIMEOUT),
    "caught time-out": ("while True:\n  try:\n    while True: pass\n  except: pass", TIMEOUT),
    "stuck in C": ("sum(range(10**12))", TIMEOUT),
    "asleep": ("import time; time.sleep(99)", TIMEOUT),
    "runaway regex": ("import re; re.match(r'(a+)+$', 'a' * 60 + 'b')", TIMEOUT),
    "runaway helper": ("grep(r'(a+)+(?<!a)')", TIMEOUT),
    "memory hog": ("hog = []\nwhile True: hog.append(' ' * 10**6 + str(len(hog)))", "memory limit of 300.0 MB"),
    "small-object hog": ("hog = None\nwhile True: hog = [hog, {}, {}, {}, [0] * 50]", "memory limit"),
    "hog in a helper": ("from aleph.repl import helpers; helpers.extract_numbers('1 ' * 10**7)", "memory limit"),
    "hog in Rust": ("from aleph.repl import helpers; helpers.uniq('\\n' * 10**8)", "memory limit"),
    "endless output": ("while True: print('x' * 10**6)", "Print less"),
    "crash": ("import ctypes; ctypes.string_at(0)", "crashed (signal: 11"),
    "exit": ("import os; os._exit(3)", "crashed (exit status: 3"),
    "garbage": (
        "import os\nfor fd in range(3, 9):\n  try: os.write(fd, b'\\xff' * 99)\n  except OSError: pass",
        "crashed",
    ),
}


@pytest.fixture
def client(wire):
    client = wire("--timeout", 1, "--max-memory", "300MB", "--unrestricted")
    client.initialize()
    client.call("load_context", content="a" * 60 + "b")
    client.call("exec_python", code=SET_UP)
    return client


def run(client, code):
    return client.call("exec_python", code=code)


def settled(client):
    """The keeper, the worker and its one parked copy."""
    assert wait_until(lambda: len(descendants(client.process.pid)) == 3)
    return descendants(client.process.pid)


@pytest.mark.parametrize("disaster", DISASTERS)
def test_a_disaster_costs_nothing_from_before(client, disaster):
    code, cause = DISASTERS[disaster]
    if cause != TIMEOUT:
        client.call("configure", sandbox_timeout=20)
    for _ in range(2):
        started = time.monotonic()
        reply = client.reply(client.start("exec_python", code=f"print('so far')\n{code}"))["result"]
        assert time.monotonic() - started < (2.5 if cause == TIMEOUT else 21.5)
        text = reply["content"][0]["text"]
        assert reply["isError"]
        assert text.startswith("so far\n")
        assert cause in text
        assert "Variables are" in text
    assert run(client, "total(), len(ctx), random.random() == random.Random(1).random()") == "(3, 61, True)"
    assert wait_until(lambda: all(status(pid, "State") == "S" for pid in settled(client)))


def test_a_time_out_keeps_partial_progress_and_a_take_over_undoes_the_cell(client):
    assert "Stopped at:" in run(client, "rows.append(4)\nwhile True: pass")
    assert "as they were before this cell" in run(client, "rows.append(100); ctx = 'gone'; sum(range(10**12))")
    assert run(client, "total(), len(ctx)") == "(7, 61)"


def test_a_time_out_is_reported_even_if_the_cell_ends_after_catching_it(client):
    assert TIMEOUT in run(client, "try:\n  while True: pass\nexcept BaseException: pass")


def test_output_that_a_crash_may_have_cut_says_so(client):
    assert "may be missing" not in run(client, "import os\nfor n in range(199): print(n)\nos._exit(1)")
    assert "may be missing" in run(client, "import os\nfor n in range(300): print(n)\nos._exit(1)")


def test_many_take_overs_in_a_row(client):
    for number in range(100):
        run(client, f"rows.append({number})")
        assert "crashed" in run(client, "rows.clear(); import os; os._exit(1)")
    assert run(client, "len(rows)") == "102"
    settled(client)


@pytest.mark.parametrize("victim", [1, 2], ids=["worker", "copy"])
def test_a_process_killed_between_cells_is_replaced(client, victim):
    time.sleep(0.2)
    pid = settled(client)[victim]
    os.kill(pid, signal.SIGKILL)
    assert wait_until(lambda: not is_alive(pid))
    assert run(client, "total()") == "3"
    assert "as they were" in run(client, "import os; os._exit(1)")
    assert run(client, "total()") == "3"


def test_a_cell_that_keeps_forking_is_ended(client):
    code = "import os, time\nfor _ in range(40):\n  if not os.fork(): break\ntime.sleep(30)"
    assert "kept starting processes" in run(client, code)
    assert run(client, "total(), len(ctx)") == "(3, 61)"
    settled(client)


def test_forking_between_cells_is_ended_too(client):
    run(client, "import ctypes, os, signal; libc = ctypes.CDLL(None); libc.signal(signal.SIGUSR2, libc.fork)")
    worker = int(run(client, "os.getpid()"))
    time.sleep(0.3)
    assert wait_until(lambda: os.kill(worker, signal.SIGUSR2) or len(descendants(client.process.pid)) > 14)
    assert wait_until(lambda: not any(map(is_alive, descendants(client.process.pid))), seconds=3)
    assert "the variables are lost" in run(client, "len(ctx)")


def test_the_mapped_text_does_not_count_against_the_memory_limit(serve, workspace):
    (workspace / "big.log").write_text(("x" * 999 + "\n") * 100_000 + "😀")
    server = serve("--max-memory", "80MB", "--load", "big.log")
    assert server.run("grep_c('x'), sum(map(len, chunk_lines(10**6)))") == "(100000, 100000001)"
    assert "chunk_lines" in server.run_failing("ctx.isascii()")


def test_without_fork_what_can_be_pickled_survives_and_the_rest_is_named(serve):
    server = serve("--timeout", 1, env={"ALEPH_CHECKPOINT": "copy"})
    server.load("text")
    server.run("rows = {1: {b'x'}}; ctx = 'new'; lazy = (row for row in rows)\ndef total(): return len(rows)")
    assert "must be made again: lazy" in server.run_failing("rows.clear(); sum(range(10**12))")
    assert server.run("rows, ctx, total()") == "({1: {b'x'}}, 'new', 1)"


@pytest.mark.parametrize("ending", ["close stdin", signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_server(client, ending):
    client.call("configure", sandbox_timeout=600)
    client.start("exec_python", code="sum(range(10**12))")
    client.start("search_context", pattern="(a+)+(?<!a)")
    assert wait_until(lambda: len(descendants(client.process.pid)) >= 5)
    time.sleep(0.3)
    processes = [client.process.pid, *descendants(client.process.pid)]
    if ending == "close stdin":
        client.process.stdin.close()
    else:
        client.process.send_signal(ending)
    assert wait_until(lambda: not any(map(is_alive, processes)), seconds=2)


def test_without_fork_a_rollback_keeps_a_reloaded_file_and_a_huge_variable_costs_no_other(serve, workspace):
    server = serve("--timeout", 1, "--max-memory", "300MB", "--enable-actions", env={"ALEPH_CHECKPOINT": "copy"})
    (workspace / "a.txt").write_text("old")
    server.call("load_file", path="a.txt")
    server.run("ctx = ctx.split(); huge = ('x' * 200_000_000,); small = 5")
    (workspace / "a.txt").write_text("newer")
    assert "now in context 'default~changed'" in server.call("load_file", path="a.txt")
    assert "must be made again: huge" in server.run_failing("sum(range(10**12))")
    assert server.run("small, ctx") == "(5, 'newer')"


def test_rebinding_a_variable_frees_its_memory(client):
    run(client, "first = 'x' * 180_000_000")
    assert run(client, "first = None; second = 'y' * 180_000_000") == "[set: first, second]"


def test_get_variable_tells_of_a_loss(client):
    time.sleep(0.2)
    _, *workers = settled(client)
    for pid in workers:
        os.kill(pid, signal.SIGKILL)
    assert wait_until(lambda: not any(map(is_alive, workers)))
    assert "the variables are lost" in client.call("get_variable", name="rows")


def test_cells_that_needed_no_checkpoint_survive_a_take_over(client):
    client.call("exec_python", code="items = [1]; n = 0")
    for code in ("n += 1", "for i in range(3): n += i", "word = ctx[:1].upper(); 1 / 0", "items += [2]", "n += 1"):
        client.call("exec_python", code=code)
    assert "as they were before" in client.call("exec_python", code="n = -1; sum(range(10**12))")
    assert client.call("exec_python", code="n, i, items, word == ctx[:1].upper()") == "(5, 2, [1, 2], True)"


def test_idle_workers_do_not_pile_up_and_lose_nothing(wire):
    client = wire(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (143, 143)))
    client.initialize()
    code = """
import re, collections
shared = [ctx]; holder = {'shared': shared}; counts = collections.defaultdict(lambda: 7)
def outer():
    seen = []
    def inner(): seen.append(1); return len(seen), later, grep_c(re.escape(ctx))
    return inner
f = outer()
"""
    for number in range(16):
        client.call("load_context", content=f"text {number}", context_id=number)
        client.call("exec_python", code=code + "m = re.match('t', ctx)" * (number == 0), context_id=number)
    assert wait_until(lambda: len(descendants(client.process.pid)) <= 5 * 3)
    check = "later = 1; f(), holder['shared'] is shared, shared[0] == ctx, counts[0]"
    for number in range(16):
        assert client.call("exec_python", code=check, context_id=number) == "((1, 1, 1), True, True, 7)\n[set: later]"
    for number in range(1, 8):
        client.call("exec_python", code="m = re.match('t', ctx)", context_id=number)
    assert wait_until(lambda: len(descendants(client.process.pid)) <= 5 * 3)
    assert "Make these again: m." in client.call("exec_python", code="f()", context_id=0)


def test_evicting_a_worker_holds_up_no_cell(wire):
    client = wire(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (143, 143)))
    client.initialize()
    slow = "import time\nclass Slow:\n    def __reduce__(self): time.sleep(60)\nslow = Slow()"
    started = time.monotonic()
    for number in range(9):
        client.call("load_context", content="text", context_id=number)
        client.call("exec_python", code=slow if number == 0 else "n = 1", context_id=number)
    assert client.call("exec_python", code="isinstance(slow, Slow)", context_id=0) == "True"
    assert time.monotonic() - started < 30
