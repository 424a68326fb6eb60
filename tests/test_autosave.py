"""Work that is kept without being asked."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import stat
import threading
import time
from pathlib import Path

import pytest

from support.processes import descendants, wait_until

STORED = Path(__file__).parent / "stored"
SLOW_TO_SAVE = "import time\nclass Slow:\n  def __reduce__(self): time.sleep(60)\nslow = Slow()"


@pytest.fixture
def start(wire):
    def start(*flags, **env):
        client = wire("--enable-actions", *flags, env={**os.environ, **env})
        client.instructions = client.initialize()["instructions"]
        return client

    return start


def stop(client):
    client.process.stdin.close()
    assert client.process.wait(10) == 0


def state():
    return Path.home() / ".local/state/aleph"


def listed(client):
    return [item["id"] for item in json.loads(client.call("list_contexts"))["items"]]


@pytest.mark.parametrize("ending", ["input", "signal", "finalize", "idle"])
def test_a_restart_picks_the_work_up(start, workspace, ending):
    (workspace / "a.log").write_text("ok\nERROR disk full\n")
    first = start("--action-policy", "read-only")
    first.call("load_file", path="a.log")
    first.call("exec_python", code="n = 42; cite('disk full'); put_context('made', 'a\\r\\nb'); f = (x for x in 'a')")
    if ending == "finalize":
        first.call("finalize", answer="a")
    elif ending == "idle":
        assert wait_until(lambda: len(list(state().rglob("about.json"))) == 2 and "n = 42" in kept_text())
    if ending == "input":
        stop(first)
    else:
        first.process.send_signal(signal.SIGTERM if ending == "signal" else signal.SIGKILL)
        first.process.wait(10)
    assert "ok\n" not in kept_text()
    assert stat.S_IMODE(state().stat().st_mode) == 0o700
    assert os.listdir(workspace) == ["a.log"]

    second = start()
    assert "default (a.log)" in second.instructions
    reply = second.call("exec_python", code="n, grep_c('ERROR'), get_context('made')")
    assert reply.startswith("(42, 1, 'a\\r\\nb')")
    assert "make them again: f" in reply
    assert 'a.log, line 2: "disk full"' in second.call("finalize", answer="a")
    second.call("unload_context", context_id="made")
    stop(second)
    assert listed(start()) == ["default"]


def kept_text():
    return "".join(path.read_text(errors="replace") for path in state().rglob("[!.]*") if path.is_file())


def test_a_file_that_changed_or_vanished_is_named(start, workspace):
    first = start()
    for name in "abc":
        (workspace / name).write_text("old\n")
        first.call("load_file", path=name, context_id=name)
        first.call("exec_python", code="n = 1", context_id=name)
    stop(first)
    (workspace / "a").write_text("new\n")
    (workspace / "b").unlink()
    (workspace / "c").touch()
    second = start()
    assert "'a' has changed" in second.call("search_context", pattern="new", context_id="a")
    for _ in range(2):
        assert "'b' has vanished" in second.call("exec_python", code="n", context_id="b")
    reply = second.call("load_file", path="c", context_id="c")
    assert "Variables kept: n" in reply
    assert "changed" not in reply


def test_two_servers_keep_their_own_work_and_new_data_hides_none(start):
    servers = [start(), start()]
    for number, client in enumerate(servers):
        client.call("load_context", content=f"text {number}")
        client.call("exec_python", code=f"n = {number}; ctx = {{'was': ctx}}")
    for client in servers:
        stop(client)
        time.sleep(0.02)
    third = start()
    assert "replaced" not in third.call("load_context", content="other")
    found = {
        third.call("exec_python", code="n, ctx['was'], ctx_reset() or ctx", context_id=id)[:23]
        for id in listed(third)[1:]
    }
    assert found == {"(0, 'text 0', 'text 0')", "(1, 'text 1', 'text 1')"}


@pytest.mark.parametrize("flags", [["--no-autosave"], ["--context-policy", "isolated"]])
def test_nothing_is_kept_where_it_is_not_wanted(start, model, flags):
    client = start(*flags, **model.variables())
    client.call("load_context", content="private")
    client.call("sub_query", prompt="p")
    stop(client)
    assert not state().exists()


def test_work_expires_and_a_folder_that_cannot_be_written_is_said(start):
    client = start()
    client.call("load_context", content="old")
    stop(client)
    for path in state().rglob("*"):
        os.utime(path, (0, time.time() - 15 * 86_400))
    client = start()
    assert listed(client) == []
    assert wait_until(lambda: not list(state().rglob("*.txt")))
    client = start(XDG_STATE_HOME="/dev/null/state")
    client.call("load_context", content="new")
    assert "Work cannot be kept" in client.call("finalize", answer="a")


def test_after_a_kill_only_the_missing_answers_are_paid_for(start, model):
    paid, turns, killed = [], itertools.count(), threading.Event()

    def answer(request):
        if next(turns) < 100:
            paid.append(request.slice)
        else:
            killed.wait(30)
        return request.slice

    model.script = answer
    cell = "sum(map(int, sub_query_batch('p', range(200))))"
    first = start(**model.variables())
    first.call("load_context", content="x")
    first.start("exec_python", code=cell)
    assert wait_until(lambda: len(model.requests) == 116)
    assert wait_until(lambda: list(state().rglob("about.json")))
    first.process.kill()
    killed.set()
    model.requests.clear()
    assert start(**model.variables()).call("exec_python", code=cell).startswith("19900")
    assert sorted(map(int, paid + [request.slice for request in model.requests])) == list(range(200))


def test_the_pack_of_aleph_rlm_is_offered(start, workspace):
    (workspace / ".aleph").mkdir()
    shutil.copy(STORED / "aleph-rlm-0.9.4.json", workspace / ".aleph/memory_pack.json")
    assert "2:ERROR disk full" in start().call("search_context", pattern="ERROR")


def test_a_stored_state_folder_opens(start, model, workspace):
    client = start()
    client.call("load_context", content="x")
    stop(client)
    (folder,) = (state() / "work").iterdir()
    shutil.rmtree(folder)
    shutil.copytree(STORED / "state-2.0.0", folder, copy_function=shutil.copy)
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace("/project", str(workspace)))
    (workspace / "app.log").write_text("ok\nERROR disk full\n")
    client = start(**{**model.variables(), "ALEPH_SUB_QUERY_URL": "http://127.0.0.1:9/v1"})
    reply = client.call("exec_python", code="kept, sub_query('p', 'paid for')")
    assert reply.startswith("({'n': (1, 2.5), 'seen': {7}}, 'echo paid for')")
    assert "changed" not in reply
    assert 'app.log, line 2: "disk full"' in client.call("finalize", answer="a")
    assert "T1 (todo): check the disk" in client.call("tasks")
    assert client.call("exec_python", code="ctx, ctx_reset() or ctx", context_id="note").startswith("('NOTE', 'note')")


def work(client, name, code):
    Path(name).write_text(name)
    client.call("load_file", path=name)
    client.call("exec_python", code=code)
    return client


def test_a_stuck_cell_at_exit_costs_nothing_from_before_it(start):
    client = work(start(), "a", "paid = 42")
    client.start("exec_python", code="sum(range(10**12))")
    time.sleep(0.2)
    stop(client)
    assert start().call("exec_python", code="paid").startswith("42")


def test_a_server_that_only_looked_rolls_nothing_back(start):
    stop(work(start(), "a", "n = 1"))
    busy, idle = start("--load", "a"), start("--load", "a")
    busy.call("exec_python", code="n += 1")
    idle.call("list_contexts")
    stop(busy)
    stop(idle)
    last = start()
    assert listed(last) == ["default"]
    assert last.call("exec_python", code="n").startswith("2")


def test_earlier_work_outlasts_other_data_and_remembers_that_its_file_changed(start):
    stop(work(start(), "a", "n = 1"))
    Path("a").write_text("changed")
    client = start()
    assert "has changed" in client.call("get_status")
    stop(work(client, "b", "n = 2"))
    client = start()
    reply = client.call("load_file", path="a")
    assert "has changed" in reply
    assert "Variables kept: n" in reply
    assert [client.call("get_variable", name="n", context_id=id)[0] for id in listed(client)] == ["1", "2"]


def test_a_save_replaces_nothing_that_it_cannot_give_back(start):
    client = work(start(), "a", "n = 1")
    client.call("load_context", content="b", context_id="b")
    assert "is the file of context" in client.call("save_session", path="a")
    client.call("save_session")
    stop(client)
    assert json.loads(start().call("save_session"))["saved"] == ["default", "b"]
    Path("a").unlink()
    assert "may be its only copy" in start().call("save_session")


def test_a_server_that_started_earlier_gets_the_other_ones_latest_text(start):
    first = start()
    first.call("load_context", content="raw")
    first.call("finalize", answer="a")
    second = start()
    first.call("exec_python", code="ctx = 'cleaned'")
    stop(first)
    assert second.call("exec_python", code="ctx").startswith("'cleaned'")


def test_a_changed_text_outlives_a_reload_but_is_not_open_to_put_context(start, workspace):
    (workspace / "a.txt").write_text("raw")
    client = start("--load", "a.txt")
    client.call("exec_python", code="ctx = 'cleaned'")
    client.call("save_session")
    stop(client)
    client = start("--load", "a.txt")
    assert "default~changed" in client.call("exec_python", code="ctx")
    stop(client)
    client = start()
    assert client.call("peek_context", context_id="default~changed").startswith("cleaned")
    client.call("load_session", path="aleph_session.json")
    assert "holds loaded data" in client.call(
        "exec_python", code="put_context('default', '')", context_id="default~changed"
    )


def test_a_failed_restore_is_told_and_its_work_stays(start):
    stop(work(start(), "a", "n = 1"))
    (record,) = state().rglob("*.session.json")
    whole = record.read_bytes()
    record.write_bytes(whole[:20])
    client = start()
    reply = client.call("load_file", path="a")
    assert "could not be restored" in reply
    assert "kept as 'default~2'" in reply
    stop(client)
    record.write_bytes(whole)
    assert start().call("exec_python", code="n").startswith("1")


def test_a_failed_take_over_is_told_and_loses_nothing(start):
    stop(work(start(), "a", "n = 1"))
    client = start()
    client.call("load_context", content="other", context_id="other")
    assert wait_until(lambda: len(list(state().rglob("about.json"))) == 2)
    places = {json.loads(about.read_text())["id"]: about.parent for about in state().rglob("about.json")}
    # The name that the folder would get is taken.
    (places["other"].with_suffix(places["default"].suffix) / "taken").mkdir(parents=True)
    assert "could not be taken over" in client.call("exec_python", code="n += 1")
    stop(client)
    client = start()
    assert [client.call("exec_python", code="n", context_id=id)[0] for id in ["default", "default~2"]] == ["2", "1"]


@pytest.mark.parametrize("is_restored", [False, True])
def test_losing_a_worker_with_its_checkpoint_falls_back_on_the_last_save(start, is_restored):
    client = work(start("--unrestricted"), "a", "paid = [42]")
    client.call("finalize", answer="a")
    if is_restored:
        stop(client)
        client = start("--unrestricted")
    # No save can be made of this cell's checkpoint.
    client.call("exec_python", code=SLOW_TO_SAVE)
    stuck = client.start("exec_python", code="paid.append(1)\nwhile True: pass")
    time.sleep(1)
    lose_workers(client)
    assert "at the last save" in client.text(stuck)
    assert client.call("exec_python", code="paid").startswith("[42]")
    stop(client)
    assert start().call("exec_python", code="paid").startswith("[42]")


def lose_workers(client):
    for pid in descendants(client.process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_a_slow_restore_holds_up_no_other_context(start):
    stop(work(start(), "a", "n = 1"))
    (record,) = state().rglob("*.session.json")
    content = record.read_bytes()
    record.unlink()
    os.mkfifo(record)
    client = start()
    loading = client.start("load_file", path="a")
    with record.open("wb") as pipe:
        assert "Context loaded" in client.call("load_context", content="b", context_id="b")
        assert client.call("exec_python", code="ctx", context_id="b").startswith("'b'")
        pipe.write(content)
    assert "Variables kept: n" in client.text(loading)


def test_loading_a_text_again_repairs_its_saved_copy(start):
    client = start()
    client.call("load_context", content="whole")
    client.call("exec_python", code="n = 1")
    stop(client)
    (text,) = state().rglob("*.txt")
    text.write_text("wh0le")
    client = start()
    client.call("load_context", content="whole")
    stop(client)
    assert start().call("exec_python", code="ctx, n").startswith("('whole', 1)")


def test_a_chunk_that_cannot_be_opened_is_not_given_up(start, workspace):
    stop(work(start(), "a", "big = 'x' * 100_000"))
    chunk = max(state().rglob("*.chunk"), key=lambda path: path.stat().st_size)
    aside = chunk.rename(workspace / "aside")
    chunk.symlink_to(chunk.name)
    client = start()
    assert "cannot be read just now" in client.call("exec_python", code="len(big)")
    aside.replace(chunk)
    assert client.call("exec_python", code="len(big)").startswith("100000")


@pytest.mark.parametrize("is_unloaded", [False, True])
def test_restored_work_outlasts_other_data_unless_it_is_unloaded(start, is_unloaded):
    stop(work(start(), "a", "n = 1"))
    client = start()
    client.call("exec_python", code="print(n)")
    client.call("finalize", answer="a")
    if is_unloaded:
        client.call("unload_context", context_id="default")
    stop(work(client, "b", "n = 2"))
    client = start()
    values = [client.call("get_variable", name="n", context_id=id)[0] for id in listed(client)]
    assert values == (["2"] if is_unloaded else ["2", "1"])


def test_a_name_with_two_leading_underscores_is_saved(start):
    client = work(start("--unrestricted"), "a", "__x = [7]")
    client.call("save_session")
    stop(client)
    client = start("--unrestricted")
    assert client.call("exec_python", code="__x").startswith("[7]")
    client.call("load_session", path="aleph_session.json", context_id="copy")
    assert client.call("get_variable", name="__x", context_id="copy").startswith("[7]")


def test_only_the_old_cells_that_are_needed_are_saved(start):
    client = work(start(), "a", "steps = []")
    client.call("exec_python", code="steps.append(lambda: 1 / 0)")
    client.call("exec_python", code="rows = (x for x in 'ab')")
    for _ in range(50):
        client.call("exec_python", code="filler = [1]  # " + "x" * 20_000)
    stop(client)
    assert sum(path.stat().st_size for path in state().rglob("*.chunk")) < 200_000
    client = start()
    assert "rows = (x for x in 'ab')" in client.call("exec_python", code="1")
    reply = client.call("exec_python", code="steps[0]()")
    assert '"<cell 55>"' in reply
    assert "steps.append(lambda: 1 / 0)" in reply
