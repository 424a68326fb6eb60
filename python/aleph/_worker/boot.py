"""A worker's first code, run with `python -I -S`: it splits off the keeper and confines itself."""

import importlib.util
import os
import sys


def import_package() -> None:
    """Import `aleph` by its path. The folder above it may be a project, which cannot be read."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "__init__.py")
    spec = importlib.util.spec_from_file_location("aleph", path)
    if spec is None or spec.loader is None:
        raise ImportError(path)
    sys.modules["aleph"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["aleph"])


def close_inherited_descriptors() -> None:
    """All but stdin, stdout and stderr."""
    highest = max(map(int, os.listdir("/dev/fd")))
    os.closerange(3, highest + 1)


def boot() -> None:
    close_inherited_descriptors()
    import_package()
    from aleph._core import Link

    link = Link.to_server()
    start, _ = link.receive()
    sys.path.extend(start["site_packages"])
    policy = start["policy"]
    if start["role"] == "jobs":
        from aleph._worker import jobs

        jobs.serve(link, link.confine(policy))
    else:
        from aleph._worker.loop import Worker

        protection = link.confine(policy)
        Worker(link, policy["readable"]).serve(protection)


if __name__ == "__main__":
    boot()
