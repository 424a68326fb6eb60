"""What a restart brings back: code, shared objects and large values, as one state, however the server ended."""

import fcntl
import json
import os
import random
import shutil
import sys
import threading
import time
from pathlib import Path

import pytest

from support.processes import wait_until

STORED = Path(__file__).parent / "stored"
KILLS = int(os.environ.get("ALEPH_TEST_KILLS", "4"))
MAX_LAG_SECONDS = 2

DEFINITIONS = """
import re, enum, functools, collections, datetime, urllib.parse
from dataclasses import dataclass, field
pattern = re.compile('ERR(OR)')
limit = 1
def errors(): return grep_c(pattern.pattern) + limit
double = lambda x: 2 * x
count = grep_c
Pair = collections.namedtuple('Pair', 'a b', defaults=[9])
pairs = [Pair(1)]
class Level(enum.Enum):
    LOW = 1
    def shout(self): return self.name + '!'
class Base:
    def size(self): return limit
@dataclass
class Row(Base):
    level: Level
    tags: list = field(default_factory=list)
    def size(self): return super().size() + len(self.tags)
    @functools.cached_property
    def label(self): return self.level.shout()
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
shared = [datetime.date(2024, 1, 2)]
row = Row(Level.LOW, shared)
holder = {'inner': [shared]}
hits = search('ERROR')
"""
USE = """
limit = 10
(errors(), double(2), count('ok'), isinstance(pairs[0], Pair), Pair(0).b, row.level is Level.LOW, row.size(), row.label,
 row == Row(Level(1), shared), fib(30), row.tags is shared is holder['inner'][0], hits.total, urllib.parse.quote(' '))
"""
RESULT = "(11, 4, 1, True, 9, True, 11, 'LOW!', True, 832040, True, 1, '%20')"

# Pickling it takes until `release_at`, as that of a very large variable would.
SLOW = """
import time
class Slow(list):
    def __reduce__(self):
        time.sleep(max(0, release_at - time.time()))
        return list, (list(self),)
release_at = 0
large = Slow([['x' * 2_000_000]])
"""


@pytest.fixture
def start(wire):
    def start(*flags, **env):
        client = wire("--enable-actions", *flags, env={**os.environ, **env})
        client.initialize()
        return client

    return start


def run(client, code):
    return client.call("exec_python", code=code)


def working(client, code):
    client.call("load_context", content="ok\nERROR disk full\n")
    reply = run(client, code)
    assert "Traceback" not in reply
    return client


def stop(client):
    client.process.stdin.close()
    assert client.process.wait(120) == 0


def kill(client):
    client.process.kill()
    client.process.wait(10)


def saved(pattern):
    return list((Path.home() / ".local/state/aleph").rglob(pattern))


def is_saved(name):
    return any(name in json.loads(about.read_text())["variables"].split(", ") for about in saved("about.json"))


@pytest.mark.parametrize("checkpoint", ["fork", "copy"])
def test_functions_and_classes_see_the_live_namespace(start, checkpoint):
    stop(working(start(ALEPH_CHECKPOINT=checkpoint), DEFINITIONS))
    for _ in range(2):
        client = start(ALEPH_CHECKPOINT=checkpoint)
        reply = run(client, USE)
        assert reply.startswith(RESULT)
        assert "again" not in reply
        assert "missing" not in reply
        stop(client)


def test_arrays_and_data_frames_come_back(start):
    code = "import numpy as np, pandas as pd\ngrid = np.arange(3e6).reshape(-1, 3)\n"
    stop(working(start(), code + "frame = pd.DataFrame({'k': list('aab')})"))
    reply = run(start(), "grid[0, 0] = 5; int(grid[:2].sum()), frame.groupby('k').size().to_dict(), np.pi > 3")
    assert reply.startswith("(20, {'a': 2, 'b': 1}, True)")


def test_the_cells_keep_their_numbers_and_their_code(start):
    client = working(start(), "def fail():\n    return 1 / 0")
    run(client, "n = 1")
    stop(client)
    reply = run(start(), "fail()")
    assert '"<cell 3>", line 1' in reply
    assert "return 1 / 0" in reply


def test_what_cannot_be_saved_is_named_with_its_source(start):
    code = "rows = [1]\nlazy = (row for row in rows)\nboth = [rows, lazy]\n"
    crash = "import os\nclass Bomb:\n    def __reduce__(self): os._exit(1)\nbomb = Bomb()"
    stop(working(start("--unrestricted"), code + crash))
    reply = run(start(), "rows, Bomb.__name__")
    assert reply.startswith("([1], 'Bomb')")
    assert "make them again: bomb, both, lazy." in reply
    assert "lazy = (row for row in rows)" in reply


@pytest.mark.parametrize("changed", ["Python", "numpy"])
def test_after_an_upgrade_plain_data_comes_back_and_the_rest_is_named(start, changed):
    stop(working(start(), DEFINITIONS + "import numpy\ngrid = numpy.zeros(3)\nwrapped = [grid, shared]"))
    (index,) = saved("*.variables.json")
    variables = json.loads(index.read_text())
    for part in variables["parts"]:
        if changed == "Python":
            part["environment"]["python"] = "3.0"
        else:
            part["environment"]["libraries"]["numpy"] = "0.1"
    index.write_text(json.dumps(variables))
    reply = run(start(), "shared is holder['inner'][0], pairs, hits.total, re.escape('.')")
    assert reply.startswith("(True, [Pair(a=1, b=9)], 1, '\\\\.')")
    assert f"Not restored ({changed} has changed)" in reply
    assert "grid" in reply
    assert ("double = lambda x: 2 * x" in reply) == (changed == "Python")


def test_large_variables_survive_an_exit_and_only_what_changed_is_written(start):
    code = "rows = [{'n': n} for n in range(300_000)]; text = 'é' * 70_000_000; index = dict.fromkeys(range(120_000))"
    client = working(start(), code)
    assert wait_until(lambda: is_saved("rows"), seconds=60)
    before = {chunk: chunk.stat().st_ino for chunk in saved("*.chunk")}
    run(client, "rows.append({'n': -1})")
    stop(client)
    new = [chunk for chunk in saved("*.chunk") if before.get(chunk) != chunk.stat().st_ino]
    assert 0 < sum(chunk.stat().st_size for chunk in new) < 1_000_000
    reply = run(start(), "len(rows), rows[-1], rows[70_000], text == 'é' * 70_000_000, list(index)[-1]")
    assert reply.startswith("(300001, {'n': -1}, {'n': 70000}, True, 119999)")


def test_a_slow_save_holds_up_no_cell_and_no_small_variable(start):
    client = working(start(), SLOW)
    assert wait_until(lambda: is_saved("large"))
    run(client, "release_at = time.time() + 60; large.append(2); fresh = 'y' * 2_000_000")
    time.sleep(0.5)
    started = time.monotonic()
    run(client, "small = [3]")
    assert time.monotonic() - started < 5
    assert wait_until(lambda: is_saved("small"))
    kill(client)
    reply = run(start(), "small, len(large)")
    assert reply.startswith("([3], 1)")
    assert "may be out of date: large." in reply
    assert "make them again: fresh." in reply


def test_an_exit_waits_for_a_slow_save(start):
    stop(working(start(), SLOW + "release_at = time.time() + 3"))
    reply = run(start(), "len(large[0][0])")
    assert reply.startswith("2000000")
    assert "again" not in reply


def test_the_work_before_a_long_cell_is_saved_without_that_cell(start):
    client = working(start(), "import time; items = [1]; cite('ok')")
    client.start("exec_python", code="items.append(2); cite('disk full'); ctx = 'half'; time.sleep(60)")
    assert wait_until(lambda: is_saved("items"))
    kill(client)
    client = start()
    assert run(client, "items, ctx[:2]").startswith("([1], 'ok')")
    answer = client.call("finalize", answer="a")
    assert '"ok"' in answer
    assert "disk full" not in answer


def test_a_kill_is_mentioned_only_if_it_may_have_cost_something(start):
    client = working(start(), "n = 1")
    client.call("finalize", answer="a")
    assert wait_until(lambda: [lock.read_text() for lock in saved("*.lock")] == ["1"])
    kill(client)
    client = start()
    assert "may be missing" not in run(client, SLOW)
    client.call("finalize", answer="a")
    run(client, "release_at = time.time() + 60; large.clear(); n = 2")
    kill(client)
    reply = run(start(), "n")
    assert reply.startswith("1")
    assert "may be missing" in reply


def test_a_damaged_chunk_costs_only_its_variable(start):
    stop(working(start(), "small = 1; large = 'x' * 500_000"))
    max(saved("*.chunk"), key=lambda chunk: chunk.stat().st_size).write_bytes(b"damaged")
    reply = run(start(), "small")
    assert reply.startswith("1")
    assert "make them again: large." in reply


@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_saved_work_that_cannot_be_offered_is_named_and_kept(start, kept_bytes):
    stop(working(start(), "n = 1"))
    [about] = saved("about.json")
    whole = about.read_bytes()
    about.write_bytes(whole[:kept_bytes])
    client = start()
    assert f"'{about.parent}' is not offered" in client.call("list_contexts")
    assert "is not offered" in client.call("peek_context")
    stop(client)
    about.write_bytes(whole)
    client = start()
    assert "is not offered" not in client.call("list_contexts")
    assert run(client, "n").startswith("1")


def test_a_file_that_only_grew_is_told_apart(start, workspace):
    log = workspace / "a.log"
    log.write_text("é\n" * 3)
    client = start()
    client.call("load_file", path="a.log")
    run(client, "n = 1")
    stop(client)
    for added in (342, 343):
        log.write_text("é\n" * 3 + "new\n" * added)
        client = start()
        assert f"+{added} lines, from line 4" in run(client, "n")
        stop(client)


def install_stored(name, start):
    stop(working(start(), "1"))
    (folder,) = (Path.home() / ".local/state/aleph/work").iterdir()
    shutil.rmtree(folder)
    shutil.copytree(STORED / name, folder, copy_function=shutil.copy)
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace("/project", str(Path.cwd())))
    Path("app.log").write_text("ok\nERROR disk full\n")
    return folder


def test_version_1_moves_to_where_an_earlier_server_does_not_look(start):
    folder = install_stored("state-2.0.0", start)
    client = start()
    client.call("get_status")
    client.call("get_status", context_id="note")
    stop(client)
    assert not list((folder / "contexts").glob("*/*"))
    assert [json.loads(about.read_text())["version"] for about in saved("about.json")] == [2, 2]
    client = start()
    assert run(client, "kept").startswith("{'n': (1, 2.5), 'seen': {7}}")
    assert 'app.log, line 2: "disk full"' in client.call("finalize", answer="a")
    assert "T1 (todo): check the disk" in client.call("tasks")
    assert client.call("exec_python", code="ctx, ctx_reset() or ctx", context_id="note").startswith("('NOTE', 'note')")


def test_a_running_server_of_version_1_keeps_its_folder(start):
    folder = install_stored("state-2.0.0", start)
    before = {path: path.read_bytes() for path in (folder / "contexts").glob("*/*")}
    with next((folder / "contexts").glob("*.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        client = start()
        run(client, "kept['n'] = 5")
        stop(client)
    assert {path: path.read_bytes() for path in (folder / "contexts").glob("*/*")} == before
    assert run(start(), "kept['n']").startswith("5")


def test_a_stored_folder_of_version_2_opens(start):
    """It was written under Python 3.11, from `DEFINITIONS` and an inert cell."""
    install_stored("state-version-2", start)
    client = start()
    reply = run(client, "shared, inert, len(long)")
    assert reply.startswith("([datetime.date(2024, 1, 2)], 7, 50001)")
    if sys.version_info[:2] == (3, 11):
        assert run(client, USE).startswith(RESULT)
    else:
        assert "Python has changed" in reply
    assert 'app.log, line 2: "disk full"' in client.call("finalize", answer="a")
    assert "T1 (todo): check the disk" in client.call("tasks")
    assert client.call("exec_python", code="ctx, ctx_reset() or ctx", context_id="note").startswith("('NOTE', 'note')")


STEP = """
n += 1
cite(f'<{n}>')
time.sleep(pause)
steps.append(n)
ctx = ctx.rpartition('#')[0] + f'#{n}'
"""


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_any_moment_leaves_one_recent_state(start, seed):
    chance = random.Random(seed)
    client = start()
    client.call("load_context", content="".join(f"<{n}>\n" for n in range(5000)) + "#0")
    run(client, f"import time; n = 0; steps = []; pause = {chance.choice([0, 0.003, 0.05, 0.4])}")
    client.call("finalize", answer="a")
    finished_at = []

    def work():
        try:
            while len(finished_at) < 900:
                run(client, STEP)
                finished_at.append(time.monotonic())
                client.call("tasks", action="add", description="step")
                run(client, "inert = n")
        except Exception:
            # The kill ends the work, wherever it is.
            return

    worker = threading.Thread(target=work)
    worker.start()
    time.sleep(chance.uniform(0.05, 3.5))
    killed_at = time.monotonic()
    kill(client)
    worker.join()

    (about,) = saved("about.json")
    record = about.with_name(json.loads(about.read_text())["files"]["record"] + ".session.json")
    record = json.loads(record.read_text())
    client = start()
    n = int(run(client, "n").split()[0])
    assert run(client, "steps == list(range(1, n + 1)), int(ctx.rpartition('#')[2])").startswith(f"(True, {n})")
    assert len(record["tasks"]) in (n - 1, n)
    cited = [item["snippet"] for item in record["evidence"] if item["source"] == "exec"]
    assert cited == [f"<{step}>" for step in range(1, n + 1)]
    if n < len(finished_at):
        assert killed_at - finished_at[n] < MAX_LAG_SECONDS


def test_a_variable_that_one_start_cannot_hold_is_there_for_the_next(start):
    def once(code, *flags):
        reply = run(client := start(*flags), code)
        stop(client)
        return reply

    stop(working(start(), "big = [str(n) for n in range(2_000_000)]; small = [1]"))
    assert "Not restored" in once("small.append(2)", "--max-memory", "80MB")
    assert once("len(big), small").startswith("(2000000, [1, 2])")
    once("big = None", "--max-memory", "80MB")
    assert once("big is None").startswith("True")
