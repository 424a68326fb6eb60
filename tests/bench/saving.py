"""Saving a 200 MB context, and what automatic saving adds, also beside 4 million rows.

.venv/bin/python tests/bench/saving.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.common import ENVIRONMENT, PEER, SCRATCH, install, log_of, median
from support.wire import ALEPH, Wire


def server(program, folder, *flags):
    command = [program, "--enable-actions", "--workspace-mode", "any", "--workspace-root", folder, *flags]
    wire = Wire(command, env={**ENVIRONMENT, "XDG_STATE_HOME": folder}, stderr=subprocess.DEVNULL)
    wire.initialize()
    return wire


def heap_megabytes(wire):
    status = Path(f"/proc/{wire.process.pid}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1000


def packs(folder):
    log, times = log_of(200), {}
    with server(ALEPH, folder) as ours, server(install(*PEER) / "aleph", folder) as theirs:
        for name, wire in [("ours", ours), ("theirs", theirs)]:
            wire.call("load_file", path=str(log))
            times[name], _ = median(lambda wire=wire, name=name: wire.call("save_session", path=name), 5)
        heap = heap_megabytes(ours)
        for wire, name in [(ours, "theirs"), (theirs, "ours")]:
            times[f"load {name}"], _ = median(lambda wire=wire, name=name: wire.call("load_session", path=name), 3)
            if json.loads(Path(folder, name).read_text())["sessions"][0]["ctx"] != log.read_text():
                sys.exit(f"the text in {name} differs")
        if len({json.loads(wire.call("list_contexts"))["items"][0]["chars"] for wire in (ours, theirs)}) != 1:
            sys.exit("the two loaded different texts")
    print("| On 200 MB | Aleph | aleph-rlm | Ratio |\n|---|--:|--:|--:|")
    for call, own, other in [("save_session", "ours", "theirs"), ("load_session", "load theirs", "load ours")]:
        print(f"| {call} | {times[own]:.2f} s | {times[other]:.2f} s | {times[other] / times[own]:.1f}x |")
    print(f"Heap after saving: {heap:.0f} MB")


def overhead(folder):
    starts, cells = {"on": [], "off": []}, {"on": [], "off": []}
    for _ in range(10):
        for name, flags in [("on", []), ("off", ["--no-autosave"])]:
            started = time.perf_counter()
            with server(ALEPH, folder, *flags) as wire:
                starts[name].append(time.perf_counter() - started)
                wire.call("load_context", content="text")
                for _ in range(6):
                    time.sleep(0.15)
                    cells[name].append(median(lambda: wire.call("exec_python", code="x = 1"), 1)[0])
    for label, times in [("Start", starts), ("A cell after a pause", cells)]:
        on, off = (statistics.median(times[name]) * 1000 for name in ("on", "off"))
        print(f"{label}: {on:.2f} ms with automatic saving, {off:.2f} ms without")


ROWS = "rows = [{'id': n, 'name': f'user{n}', 'score': n / 7} for n in range(4_000_000)]"
TRIVIAL_CELLS = {"inert": "x = 1", "not inert": "y = [len(rows)]"}


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def trivial_cells(wire):
    """By case, the seconds of each cell."""

    def cell(code):
        return timed(lambda: wire.call("exec_python", code=code))

    wire.call("load_context", content="text")
    times = {"Right after the rows were made": []}
    for _ in range(3):
        wire.call("exec_python", code="rows = None")
        wire.call("exec_python", code=ROWS)
        times["Right after the rows were made"].append(cell("x = 1"))
    for kind, code in TRIVIAL_CELLS.items():
        for label, pause in [("back to back", 0), ("after a pause", 0.3)]:
            times[f"{kind.capitalize()}, {label}"] = [time.sleep(pause) or cell(code) for _ in range(15)]
    return times


def beside_large_variables(folder):
    with server(ALEPH, folder, "--no-autosave") as wire:
        off = trivial_cells(wire)
    with server(ALEPH, folder) as wire:
        on = trivial_cells(wire)
        wire.process.stdin.close()
        exiting = timed(wire.process.wait)
    print("| A trivial cell beside 4 million rows, median (worst) | Saving on | Saving off |\n|---|--:|--:|")
    for case in on:
        cells = (f"{statistics.median(each[case]) * 1000:.1f} ({max(each[case]) * 1000:.0f}) ms" for each in (on, off))
        print(f"| {case} | {' | '.join(cells)} |")
    with server(ALEPH, folder) as wire:
        started = time.perf_counter()
        if not wire.call("exec_python", code="len(rows), rows[-1]['id'], y").startswith(
            "(4000000, 3999999, [4000000])"
        ):
            sys.exit("the rows did not come back")
        print(f"Exit: {exiting:.1f} s. The first cell after the restart: {time.perf_counter() - started:.1f} s")
        wire.process.kill()


if __name__ == "__main__":
    for measure in (packs, overhead, beside_large_variables):
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
            measure(folder)
