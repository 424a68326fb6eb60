"""What the benchmarks share: peers and data under target/bench, and timing."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.data import WRITERS

SCRATCH = Path(__file__).parents[2] / "target" / "bench"
ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": str(SCRATCH / "home")}
PEER = ("peer", "aleph-rlm==0.9.4", "mcp<2")


def install(name, *packages):
    """The bin folder of an environment that has these packages."""
    folder = SCRATCH / name
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return folder / "bin"


def empty_the_store():
    """So that a first call is timed as one."""
    shutil.rmtree(SCRATCH / "home/.cache/aleph/store", ignore_errors=True)


def data_file(name, write):
    """A file that `write(path)` makes the first time."""
    path = SCRATCH / "data" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{name}")
        write(draft)
        draft.rename(path)
    return path


def sample_of(kind, megabytes):
    suffix = {"log": "log", "json": "json"}.get(kind, "txt")
    return data_file(f"{kind}-{megabytes:g}.{suffix}", lambda path: WRITERS[kind](path, int(megabytes * 10**6)))


def log_of(megabytes):
    return sample_of("log", megabytes)


def median(work, runs, pause=0.0):
    """The median time of `work`, and its last result."""
    times = []
    for _ in range(runs):
        time.sleep(pause)
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result
