"""How close a large batch of sub-queries comes to the ideal time.

.venv/bin/python tests/bench/fan_out.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.model_server import ModelServer
from support.wire import ALEPH, Wire

CALLS, LATENCY, CONCURRENCY = 512, 0.1, 32
CELL = f"sub_query_batch('Echo', range({CALLS})) == [f'echo {{n}}' for n in range({CALLS})]"


def time_batch(model, home):
    """A new server's first batch, and the same again from the cache."""
    environment = {**model.variables(), "HOME": home, "ALEPH_SUB_QUERY_CONCURRENCY": str(CONCURRENCY)}
    times = []
    with Wire([ALEPH], env=environment) as wire:
        wire.initialize()
        wire.call("load_context", content="")
        for _ in range(2):
            started = time.perf_counter()
            reply = wire.call("exec_python", code=CELL)
            times.append(time.perf_counter() - started)
            if not reply.startswith("True"):
                sys.exit(f"wrong answers: {reply}")
    return times


def main():
    with ModelServer() as model, tempfile.TemporaryDirectory() as home:
        model.script = lambda request: time.sleep(LATENCY) or f"echo {request.slice}"
        fresh, cached = map(statistics.median, zip(*(time_batch(model, home) for _ in range(5)), strict=True))
    ideal = CALLS / CONCURRENCY * LATENCY
    print(f"{CALLS} calls of {LATENCY * 1000:.0f} ms, at most {model.most_in_flight} at once")
    print(f"{fresh:.3f} s against an ideal {ideal:.3f} s: {fresh / ideal - 1:.1%} over")
    print(f"{cached * 1000:.1f} ms from the cache")


if __name__ == "__main__":
    main()
