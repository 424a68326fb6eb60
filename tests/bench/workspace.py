"""Searching and loading a tree of real source files, against ripgrep; and a command's huge output.

    .venv/bin/python tests/bench/workspace.py [FOLDER]

The default folder is the sources of the crates that cargo has fetched. Different lines stop the run.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.common import SCRATCH, median
from bench.run import number
from support.processes import status
from support.wire import ALEPH, Wire

PATTERNS = ["unsafe impl", "(?i)deadlock", "TODO|FIXME|XXX", r"\bmmap\b", r"fn \w+_mut\(", r"[A-Z]{3}-\d{4}"]


def ripgrep(pattern, tree):
    command = ["rg", "--no-config", "--no-require-git", "--line-number", "--null", pattern]
    options = {"cwd": tree, "stdin": subprocess.DEVNULL, "capture_output": True, "check": True}
    seconds, output = median(lambda: subprocess.run(command, **options).stdout, 7)
    return seconds, sorted(
        f"{path.decode()}:{line.decode()}" for path, line in re.findall(rb"(?m)^([^\0\n]+)\0(\d+):", output)
    )


def compare(wire, pattern, tree):
    """The times of rg, of rg_search and of a search of the loaded tree."""
    rg, expected = ripgrep(pattern, tree)
    direct, reply = median(lambda: wire.call("rg_search", pattern=pattern), 7)
    loaded, found = median(lambda: wire.call("search_context", pattern=pattern), 7)
    wire.call("rg_search", pattern=pattern, load_context_id="hits")
    places = wire.call(
        "exec_python", code=r"print(*sorted(find_all(r'(?m)^[^:\n]+:\d+')), sep='\n')", context_id="hits"
    )
    totals = {json.loads(reply)["total"], number(r"Found ([\d,]+)", found), len(expected)}
    if len(totals) > 1 or lines_of(wire, places) != expected:
        sys.exit(f"{pattern}: the lines differ from ripgrep's; the totals are {totals}")
    return rg, direct, loaded


def lines_of(wire, reply):
    """The lines of a reply, from the context that holds them if it was cut."""
    kept = re.search(r"all ([\d,]+) characters are in context '([\w-]+)'", reply)
    if not kept:
        return reply.splitlines()
    starts = range(0, int(kept[1].replace(",", "")), 9000)
    return "".join(wire.call("peek_context", context_id=kept[2], start=at, end=at + 9000) for at in starts).splitlines()


def heap_while_printing(wire):
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.01):
            peak = max(peak, int(status(wire.process.pid, "RssAnon")))

    watcher = threading.Thread(target=watch)
    watcher.start()
    line = "yes 'a line of ordinary output' | head -c 2000000000"
    seconds, reply = median(lambda: wire.call("run_command", cmd=line, shell=True, load_context_id="out"), 1)
    done.set()
    watcher.join()
    size = json.loads(reply)["loaded_meta"]["size_chars"]
    print(f"A command that prints {size:,} characters: {seconds:.1f} s, with a peak heap of {peak / 1000:.0f} MB")


def main():
    tree = Path(sys.argv[1]) if sys.argv[1:] else next(Path.home().glob(".cargo/registry/src/*"))
    command = [ALEPH, "--enable-actions", "--workspace-root", str(tree)]
    environment = {"PATH": os.defpath, "HOME": str(SCRATCH / "home")}
    with Wire(command, env=environment) as wire:
        wire.initialize()
        heap_while_printing(wire)
    with Wire(command, env=environment) as wire:
        wire.initialize()
        # Each under a new id, since a second load spares the files that have not changed.
        ids = iter(["a", "b", "c", "d", "default"])
        load, reply = median(lambda: wire.call("load_file", path=".", context_id=next(ids)), 5, pause=0.2)
        print(reply.splitlines()[0], "\n\n| Pattern | rg | rg_search | Of rg's time | Loaded | Faster than rg |")
        print("|---|--:|--:|--:|--:|--:|")
        rows = {f"`{pattern}`".replace("|", "\\|"): compare(wire, pattern, tree) for pattern in PATTERNS}
    fastest = min(rg for rg, _, _ in rows.values())
    rows["Geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    for name, (rg, direct, loaded) in rows.items():
        times = f"{rg * 1000:.0f} ms | {direct * 1000:.0f} ms | {direct / rg:.2f} | {loaded * 1000:.1f} ms"
        print(f"| {name} | {times} | {rg / loaded:.1f}x |")
    print(f"\nLoading the tree: {load * 1000:.0f} ms, {load / fastest:.1f} times rg's fastest run")


if __name__ == "__main__":
    main()
