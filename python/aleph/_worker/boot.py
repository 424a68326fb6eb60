"""A worker's first code, run with `python -I -S`: it splits off the keeper and confines itself."""

import os
import sys


def boot() -> None:
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    from aleph._core import Link

    # The folder above the package may be a project; only the package itself is readable.
    sys.path.pop()
    link = Link.to_server()
    start, _ = link.receive()
    sys.path.extend(start["site_packages"])
    from aleph._worker.loop import Worker

    protection = link.confine(start["policy"])
    Worker(link, start["policy"]["readable"]).serve(protection)


if __name__ == "__main__":
    boot()
