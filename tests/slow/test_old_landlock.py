"""Kernels with an early version of Landlock. `strace` makes them."""

import pytest

from test_hardship import LANDLOCK, do_the_whole_job, start  # noqa: F401


@pytest.mark.parametrize("version", [1, 3])
def test_the_whole_job_is_done(start, workspace, version):  # noqa: F811
    # Each ruleset is made after one call that asks for the version.
    injection = f"--inject={LANDLOCK}:retval={version}:when=1+2"
    do_the_whole_job(start("strace", "-fqqo/dev/null", "--seccomp-bpf", f"--trace={LANDLOCK}", injection), workspace)
