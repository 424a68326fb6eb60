"""`REPLEnvironment`, the sandbox as a library."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import fractions
import gc
import os
import signal
import threading
import time
import zoneinfo

import pytest

from aleph.repl.sandbox import ExecutionResult, Opaque, REPLEnvironment, SandboxConfig
from aleph.types import ContextCollection
from support.processes import descendants, wait_until


@dataclasses.dataclass
class Order:
    price: int

    def doubled(self):
        return self.price * 2


@pytest.fixture
def repl():
    with REPLEnvironment("one\ntwo\n", config=SandboxConfig(timeout_seconds=20.0, max_output_chars=5000)) as repl:
        yield repl


def test_a_result(repl):
    result = repl.execute("import math\nb = 1; a = []; print(ctx, end=''); len(ctx)")
    assert result == ExecutionResult("one\ntwo\n", "", 8, ["a", "b", "math"], False, result.execution_time_ms, None)
    assert repl.execute("a.append(1)").variables_updated == []
    assert repl.execute("ctx = 'new'").variables_updated == ["ctx"]
    assert (repl.get_variable("a"), repl.get_variable("ctx"), repl.get_variable("missing")) == ([1], "new", None)


def test_errors_are_reported_not_raised(repl):
    failed = repl.execute("print('kept'); x = 1; 1 / 0")
    assert (failed.stdout, failed.stderr, repl.get_variable("x")) == ("kept\n", failed.error, 1)
    assert failed.error.endswith("ZeroDivisionError: division by zero")
    blocked = repl.execute("import os")
    assert (blocked.stderr, "Import of module 'os' is not allowed" in blocked.error) == ("", True)
    assert "UnicodeEncodeError" in repl.execute("'\ud800'").error


def test_the_config_applies_from_the_next_cell(repl):
    repl.config.allowed_imports = ["posixpath"]
    assert repl.execute("import posixpath").error is None
    assert "not allowed" in repl.execute("import re").error
    repl.config.unrestricted = True
    assert repl.execute("eval('ctx')").return_value == "one\ntwo\n"
    repl.config.timeout_seconds = 0.2
    assert "Code execution exceeded 0.2s timeout" in repl.execute("while True: pass").error
    repl.config.enable_code_execution = False
    assert repl.execute("1").error == "Code execution disabled"


def test_long_output_is_cut_and_marked(repl):
    result = repl.execute("print('x' * 9000); list(range(9000))")
    assert result.truncated
    for text in (result.stdout, result.return_value):
        assert (len(text), text.endswith("\n... [OUTPUT TRUNCATED]")) == (5000, True)
    repl.config.max_output_chars = 0
    assert repl.execute("list(range(9000))").return_value == list(range(9000))


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 3**50, -0.0, float("inf"), 1j, "é\ud800", b"\xff", bytearray(b"a"), range(1, 9, 2)],
        {(1, 2): {7}, frozenset([1]): (), "plain": {"tuple": []}},
        [decimal.Decimal("1.10"), fractions.Fraction(1, 3), datetime.date(2024, 3, 1), datetime.timedelta(1, 2, 3)],
        [
            datetime.time(1, 2, tzinfo=datetime.UTC),
            datetime.datetime(2024, 3, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")),
        ],
        [collections.Counter("aab"), collections.OrderedDict(a=1), collections.defaultdict(list, a=[1])],
        [collections.deque([1], 3), collections.ChainMap({1: 2}), collections.namedtuple("Pair", "a b")(1, 2)],
    ],
)
def test_plain_data_comes_back_as_itself(repl, value):
    repl.set_variable("x", value)
    for copy in (repl.get_variable("x"), repl.execute("x").return_value):
        assert (copy, repr(copy)) == (value, repr(value))


def test_anything_else_comes_back_opaque(repl):
    code = "class Trap:\n  def __reduce__(self): return print, ('ran',)\n  def __repr__(self): return 'trap'\n[Trap()]"
    assert repl.execute(code).return_value == [Opaque("Trap", "trap")]
    assert repl.execute("loop = []; loop.append(loop); loop").return_value == [Opaque("list", "[[...]]")]
    repl.execute("huge = 7 ** 20_000")
    assert repl.get_variable("huge") == 7**20_000


def test_any_picklable_context():
    with REPLEnvironment({"orders": [Order(4)]}, context_var_name="data") as repl:
        assert repl.execute("data['orders'][0].doubled()").return_value == 8
        assert repl.execute("grep('price'), cite('price=4')['line_range']").return_value == (
            ['    "Order(price=4)"'],
            (3, 3),
        )
        assert repl.execute("data = None; ctx_reset(); data['orders'][0].price").return_value == 4
    for context, text in [(None, ""), (b"a\xc3\xa9", "aé"), ("a\ud800", "a\ufffd")]:
        with REPLEnvironment(context) as repl:
            assert repl.execute("ctx, peek()").return_value == (context, text)


def test_helpers_and_the_line_number_base(repl):
    repl.execute("search = None")
    assert repl.get_helper("search")("two") == [{"match": "two", "line_num": 2, "context": "one\ntwo"}]
    repl.set_variable("line_number_base", 0)
    assert repl.get_helper("cite")("two")["line_range"] == (1, 1)
    assert repl.get_helper("partition")([1, 2], lambda n: n > 1) == ([2], [1])
    assert repl.get_helper("missing") is None


def test_injected_functions_run_in_the_host_off_the_clock(repl):
    repl.config.timeout_seconds = 0.5

    def slow(prompt, context_slice):
        time.sleep(0.8)
        return f"{prompt}:{context_slice}"

    async def nested(query, context):
        raise LookupError(query)

    repl.inject_sub_query(slow)
    repl.inject_sub_aleph(nested)
    assert repl.execute("sub_query('a', head(1))").return_value == "a:one"
    assert "LookupError: b" in asyncio.run(repl.execute_async("sub_aleph('b')")).error


def test_cancelling_the_task_stops_the_cell(repl):
    async def scenario():
        await repl.execute_async("kept = 1")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(repl.execute_async("while True: pass"), 0.2)
        return await asyncio.wait_for(repl.execute_async("kept"), 10)

    assert asyncio.run(scenario()).return_value == 1


def test_ctrl_c_stops_the_cell_and_keeps_the_variables(repl):
    repl.execute("kept = 1")
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        repl.execute("while True: pass")
    assert repl.get_variable("kept") == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_makes_its_own_and_leaves_the_parents_alone(repl):
    repl.execute("kept = 1")
    child = os.fork()
    if child == 0:
        works = False
        try:
            with pytest.raises(RuntimeError, match="parent process"):
                repl.execute("kept = 2")
            repl.close()
            works = REPLEnvironment("abc").execute("len(ctx)").return_value == 3
        finally:
            os._exit(0 if works else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert repl.get_variable("kept") == 1


def test_the_processes_end_with_the_object():
    others = set(descendants(os.getpid()))
    closed, dropped = REPLEnvironment("a"), REPLEnvironment("b")
    assert closed.execute("ctx").return_value + dropped.execute("ctx").return_value == "ab"
    assert set(descendants(os.getpid())) > others
    closed.close()
    del dropped
    gc.collect()
    assert wait_until(lambda: set(descendants(os.getpid())) <= others)
    with pytest.raises(RuntimeError, match="closed"):
        closed.execute("1")


def test_a_path_is_loaded_and_its_notices_are_told_once(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.log").write_bytes(b"ok\nERROR \xff\n")
    with REPLEnvironment(tmp_path / "data/a.log") as repl:
        result = repl.execute("search('ERROR')[0]['line_num'], ctx")
        assert result.return_value == (2, "ok\nERROR \ufffd\n")
        assert "not valid UTF-8" in result.stderr
        assert "earlier" not in result.stderr
        assert repl.execute("1").stderr == ""
    with REPLEnvironment(tmp_path / "data") as repl:
        assert repl.execute("[path.split('/')[-1] for path in files()]").return_value == ["a.log"]
    with pytest.raises(FileNotFoundError):
        REPLEnvironment(tmp_path / "missing")


def test_a_collection_is_a_folder(tmp_path):
    (tmp_path / "a.txt").write_text("from a file\n")
    items = [("file", tmp_path / "a.txt"), ("words", "one\ntwo\n"), ("object", {"n": 1})]
    with REPLEnvironment(ContextCollection(items), context_var_name="data") as repl:
        assert repl.execute("[(hit['path'], hit['line_num']) for hit in search('^two')]").return_value == [("words", 2)]
        assert repl.execute("data.items").return_value == [("file", "from a file\n"), *items[1:]]
