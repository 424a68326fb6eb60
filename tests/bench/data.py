"""A seeded service log with a few non-ASCII characters."""

import random

LEVELS = ["INFO"] * 850 + ["DEBUG"] * 120 + ["WARN"] * 26 + ["ERROR"] * 3 + ["FATAL"]
SERVICES = ["gateway", "billing", "search", "auth", "mailer", "storage"]
RARE = ["user José logged in from Zürich", "注文を受け付けました", "deploy finished 🎉", "upstream Timeout after retry"]


def message(rng):
    kind = rng.random()
    if kind < 0.0005:
        return rng.choice(RARE)
    if kind < 0.003:
        return (
            f"connection timeout on shard {rng.randrange(64)}, card {rng.randrange(10**4):04}-{rng.randrange(10**4):04}"
        )
    if kind < 0.6:
        path = rng.choice(["orders", "users", "items", "timeouts"])
        return f"GET /api/{path}/{rng.randrange(10**6)} status=200 took={rng.randrange(900)}ms"
    address = f"10.0.{rng.randrange(256)}.{rng.randrange(256)}"
    return f"cache {rng.choice(['hit', 'miss'])} key={rng.getrandbits(48):012x} from {address}"


def write_log(path, size):
    rng = random.Random(1)
    with path.open("w", encoding="utf-8") as log:
        written = tick = 0
        while written < size:
            tick += 1
            clock = f"{tick // 360_000 % 24:02}:{tick // 6000 % 60:02}:{tick // 100 % 60:02}.{tick % 100:02}0"
            written += log.write(f"2026-03-01T{clock}Z {rng.choice(LEVELS)} [{rng.choice(SERVICES)}] {message(rng)}\n")
