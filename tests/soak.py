"""Mixed calls, 16 at a time, with cancels, time-outs, killed workers and a flaky model. Every answer is checked.

.venv/bin/python tests/soak.py [--calls 50000] [--small-contexts 5000] [--seed 1]

The use of resources is sampled after each round, and must have no upward trend once the server is warm.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import resource
import signal
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from support.model_server import DROP, ModelServer, error
from support.processes import descendants, is_alive, status, wait_until
from support.wire import ALEPH, Wire

AT_A_TIME = 16
CONTEXTS = 50
CELL_TIMEOUT_SECONDS = 4
REPLY_TIMEOUT_SECONDS = 120
ROUNDS = 20
REST_SECONDS = 1.5
"""Long enough for the server to see that it is idle."""
MAX_SAVING_SECONDS = 15
PROCESSES_AT_REST = 3 * CONTEXTS + 4
"""Three for each context, and two idle job workers of two each."""

WARM_UP_SHARE = 0.4
# A rise counts if it is more than each of these.
TOLERATED_UNITS = 2
TOLERATED_SHARE = 0.03
TOLERATED_DEVIATIONS = 4

WORDS = "amber birch cedar dune ember fjord 森林 naïve".split()


class SharedWire(Wire):
    """For many threads."""

    def __init__(self, command, **popen):
        super().__init__(command, **popen)
        self.lock = threading.Lock()
        self.pending = {}
        self.calls = 0
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        with contextlib.suppress(ValueError):  # The pipe is closed.
            for line in self.process.stdout:
                message = json.loads(line)
                self.waiter(message.get("id")).set_result(message)

    def waiter(self, number):
        return self.pending.setdefault(number, Future())

    def notify(self, method, params=None, **extra):
        with self.lock:
            if method == "tools/call":
                self.calls += 1
            super().notify(method, params, **extra)

    def reply(self, number):
        message = self.waiter(number).result(REPLY_TIMEOUT_SECONDS)
        del self.pending[number]
        return message


def expect(reply, start):
    assert reply.startswith(start), f"expected {start!r}, got {reply[:600]!r}"


def expect_in(reply, part):
    assert part in reply, f"expected {part!r} in {reply[:600]!r}"


class Context:
    """A table on the server, and what its variables should be."""

    def __init__(self, wire, workspace, number):
        self.wire = wire
        self.id = f"t{number}"
        self.lock = threading.Lock()
        self.count = 0
        self.items = []
        # A context remembers 10,000 searches. Fifty such lists would be filling for the whole run, and hide a leak.
        self.records_evidence = number == 0
        pick = random.Random(number)
        # One in ten is large enough to live in a file.
        size = 2_000 if number % 10 else 150_000
        self.rows = [(f"r{row}x", pick.choice(WORDS), pick.randrange(1000)) for row in range(size)]
        self.lines = ["name,word,amount", *(",".join(map(str, row)) for row in self.rows)]
        self.totals = Counter(word for _, word, _ in self.rows)
        (workspace / f"{self.id}.csv").write_text("\n".join(self.lines) + "\n")
        self.load(None)
        self.cell("import os, time; count = 0; items = []\ndef state(): return count, len(items), sum(items)")

    def call(self, tool, **arguments):
        return self.wire.call(tool, context_id=self.id, **arguments)

    def cell(self, code):
        return self.call("exec_python", code=code)

    def verify(self, code=""):
        expect(self.cell(f"{code}\nstate()"), f"({self.count}, {len(self.items)}, {sum(self.items)})")

    def load(self, _):
        expect_in(self.call("load_file", path=f"{self.id}.csv"), f"{len(self.lines):,} lines")

    def search(self, pick):
        word = pick.choice(WORDS)
        pattern = pick.choices([word, rf"(?<=,){word}(?=,)"], [10, 1])[0]
        reply = self.call("search_context", pattern=pattern, record_evidence=self.records_evidence)
        expect(reply, f"Found {self.totals[word]:,} ")

    def peek(self, pick):
        line = pick.randrange(len(self.lines)) + 1
        expect_in(self.call("peek_context", start=line, end=line, unit="lines"), f"{line}:{self.lines[line - 1]}")

    def rank(self, pick):
        name = pick.choice(self.rows)[0]
        expect_in(self.call("semantic_search", query=name, record_evidence=self.records_evidence), name)

    def cite(self, pick):
        line = pick.randrange(1, 40)
        reply = self.call("finalize", answer="so", citations=[self.lines[line]])
        expect_in(reply, f'line {line + 1}: "{self.lines[line]}"')

    def scratch(self, pick):
        name = f"s{pick.getrandbits(64)}"
        text = pick.choice(WORDS)
        self.wire.call("load_context", content=text, context_id=name)
        expect(self.wire.call("exec_python", code="print(ctx)", context_id=name), text)
        expect_in(self.wire.call("unload_context", context_id=name), name)

    def command(self, pick):
        word = pick.choice(WORDS)
        expect_in(self.wire.call("run_command", cmd=f"grep -c {word} {self.id}.csv"), str(self.totals[word]))

    def add(self, _):
        expect(self.cell("count += 1; count"), str(self.count + 1))
        self.count += 1

    def append(self, pick):
        self.items = [*self.items[-50:], pick.randrange(1000)]
        self.verify(f"del items[:-50]; items.append({self.items[-1]})")

    def variable(self, _):
        expect(self.call("get_variable", name="count"), str(self.count))

    def helper(self, pick):
        word = pick.choice(WORDS)
        expect(self.cell(f"grep_c({word!r}), ctx.count({word!r})"), f"({self.totals[word]}, {self.totals[word]})")

    def query(self, _):
        expect(self.cell("sql('select sum(amount) s from ctx')[0]['s']"), str(sum(row[2] for row in self.rows)))

    def flood(self, _):
        expect_in(self.cell("print('x' * 3_000_000, 'end')"), "x end")

    def ask(self, pick):
        slices = [str(pick.getrandbits(40)) for _ in range(4)]
        expect(self.cell(f"sub_query_batch('Echo', {slices})"), str([f"echo {each}" for each in slices]))

    def file(self, pick):
        text = str(pick.random())
        self.wire.call("write_file", path=f"{self.id}.txt", content=text)
        expect_in(self.wire.call("read_file", path=f"{self.id}.txt"), text)

    def cancel(self, pick):
        number = self.wire.start("exec_python", code="time.sleep(60)", context_id=self.id)
        time.sleep(pick.random() * 0.03)
        self.wire.notify("notifications/cancelled", {"requestId": number})
        self.verify()

    def time_out(self, _):
        expect_in(self.cell("count += 1; time.sleep(60)"), "timeout")
        self.count += 1
        self.verify()

    def hang(self, _):
        expect_in(self.cell("items.clear(); count = -1; sum(range(10**12))"), "as they were before")
        self.verify()

    def crash(self, _):
        expect_in(self.cell("items.clear(); count = -1; os._exit(1)"), "as they were before")
        self.verify()

    def kill(self, pick):
        """Between cells, at the start of one or in the middle."""
        worker = int(self.cell("os.getpid()").split()[0])
        assert worker in descendants(self.wire.process.pid)
        if pick.random() < 0.5:
            os.kill(worker, signal.SIGKILL)
            assert wait_until(lambda: not is_alive(worker))
        else:
            number = self.wire.start("exec_python", code="time.sleep(0.05)", context_id=self.id)
            time.sleep(pick.random() * 0.05)
            os.kill(worker, signal.SIGKILL)
            self.wire.reply(number)
            assert wait_until(lambda: not is_alive(worker))
        self.verify()


# With their weights. The first kind can overlap on one context; the second have to know the variables.
FREE = {"search": 200, "peek": 150, "rank": 40, "cite": 20, "scratch": 10, "command": 10, "load": 15}
ORDERED = {"add": 150, "append": 150, "variable": 60, "helper": 80, "query": 5, "flood": 5, "ask": 20, "file": 20}
ORDERED |= {"cancel": 15, "time_out": 2, "hang": 0.3, "crash": 10, "kill": 10}


def flaky(model):
    """One slice in five fails the first time."""
    failed = set()
    failures = [DROP, error(500, "broken"), error(429, "slow down", {"Retry-After": "0"})]

    def script(request):
        model.requests.clear()
        if int(request.slice) % 5 or request.slice in failed:
            return f"echo {request.slice}"
        failed.add(request.slice)
        return failures[int(request.slice) % 3]

    return script


def usage(pid, home):
    links = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            links.append(os.readlink(link))
    processes = descendants(pid)
    return {
        "heap (MB)": round(int(status(pid, "RssAnon")) / 1000, 1),
        "workers' heaps (MB)": sum(int(status(each, "RssAnon") or 0) for each in processes) // 1000,
        "descriptors": len(links),
        "threads": int(status(pid, "Threads")),
        "processes": len(processes),
        "cache files": sum(link.endswith("(deleted)") for link in links),
        "state files": sum(len(files) for _, _, files in os.walk(home)),
    }


def usage_after_saving(pid, home):
    """Saves run in processes of their own, and take longer on a busy machine."""
    deadline = time.monotonic() + MAX_SAVING_SECONDS
    while True:
        sample = usage(pid, home)
        if sample["processes"] <= PROCESSES_AT_REST or time.monotonic() > deadline:
            return sample
        time.sleep(REST_SECONDS)


@contextlib.contextmanager
def started(*flags, env=None, **popen):
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "ws")
        home = Path(scratch, "home")
        workspace.mkdir()
        home.mkdir()
        env = {"PATH": "/usr/bin:/bin", "HOME": str(home), **(env or {})}
        command = [ALEPH, "--enable-actions", "--sub-query-backend", "api", *map(str, flags)]
        with SharedWire(command, cwd=workspace, env=env, **popen) as wire:
            wire.initialize()
            yield wire, workspace, home
            processes = descendants(wire.process.pid)
        assert wait_until(lambda: not any(map(is_alive, processes))), "a process outlived the server"


def mixed(calls, seed, rounds=ROUNDS):
    """What was done, and the use of resources after each round."""
    done = Counter()
    samples = []
    weights = FREE | ORDERED
    flags = ["--unrestricted", "--timeout", CELL_TIMEOUT_SECONDS, "--max-sub-queries", 10**9]
    with ModelServer() as model, started(*flags, env=model.variables()) as (wire, workspace, home):
        model.script = flaky(model)
        contexts = [Context(wire, workspace, number) for number in range(CONTEXTS)]
        # A worker pays once for each of these. They are rare, so by chance some would come only late in the run.
        for context, step in itertools.product(contexts, ["flood", "query", "ask", "helper", "crash"]):
            getattr(context, step)(random.Random(seed))
        seeds = itertools.count()
        has_failed = threading.Event()

        def work(until):
            pick = random.Random(f"{seed} {next(seeds)}")
            while wire.calls < until and not has_failed.is_set():
                context = pick.choice(contexts)
                [step] = pick.choices(list(weights), list(weights.values()))
                try:
                    with context.lock if step in ORDERED else contextlib.nullcontext():
                        getattr(context, step)(pick)
                except BaseException:
                    has_failed.set()
                    raise
                with wire.lock:
                    done[step] += 1

        for round_number in range(1, rounds + 1):
            with ThreadPoolExecutor(AT_A_TIME) as pool:
                list(pool.map(work, [calls * round_number // rounds] * AT_A_TIME))
            for context in contexts:
                context.verify()
            time.sleep(REST_SECONDS)
            samples.append({"calls": wire.calls, **usage_after_saving(wire.process.pid, home)})
    return done, samples


def many_small(count):
    """The use of resources with this many contexts, each with a variable, under `ulimit -n 256`."""

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with started(preexec_fn=limit) as (wire, _, home), ThreadPoolExecutor(AT_A_TIME) as pool:

        def make(number):
            wire.call("load_context", content=f"text {number}", context_id=f"c{number}")
            expect(wire.call("exec_python", code="words = ctx.split()", context_id=f"c{number}"), "[set: words]")

        def check(number):
            expect(wire.call("exec_python", code="words", context_id=f"c{number}"), f"['text', '{number}']")

        list(pool.map(make, range(count)))
        list(pool.map(check, range(count)))
        return {"calls": wire.calls, **usage(wire.process.pid, home)}


def is_growing(calls, amounts):
    """Whether a line fitted to the amounts rises by more than their scatter explains."""
    slope, intercept = statistics.linear_regression(calls, amounts)
    rise = slope * (calls[-1] - calls[0])
    residuals = [amount - (intercept + slope * count) for count, amount in zip(calls, amounts, strict=True)]
    scatter = statistics.stdev(residuals)
    return rise > max(TOLERATED_UNITS, TOLERATED_SHARE * statistics.mean(amounts), TOLERATED_DEVIATIONS * scatter)


def growing(samples):
    """The resources whose use still grows after the warm-up."""
    warm = samples[int(len(samples) * WARM_UP_SHARE) :]
    calls = [sample["calls"] for sample in warm]
    resources = [name for name in warm[0] if name not in ("calls", "threads")]
    found = [name for name in resources if is_growing(calls, [sample[name] for sample in warm])]
    # The pool for blocking work keeps the threads of its busiest moment, which may come late: one for each call.
    if warm[-1]["threads"] > warm[0]["threads"] + AT_A_TIME:
        found.append("threads")
    return found


def show(samples):
    for name in samples[0]:
        print(f"| {name} | {' | '.join(f'{sample[name]:,}' for sample in samples)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000)
    parser.add_argument("--small-contexts", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    began = time.monotonic()
    done, samples = mixed(options.calls, options.seed)
    print(f"In {time.monotonic() - began:.0f} s:", ", ".join(f"{count:,} {step}" for step, count in done.most_common()))
    show(samples)
    still_growing = growing(samples)
    assert not still_growing, f"no levelling off: {', '.join(still_growing)}"

    began = time.monotonic()
    sample = many_small(options.small_contexts)
    print(f"\n{options.small_contexts:,} small contexts in {time.monotonic() - began:.0f} s:")
    show([sample])


if __name__ == "__main__":
    main()
