"""`aleph exec`."""

import importlib.metadata
import os
import subprocess

from support.wire import ALEPH


def test_exec_prints_the_whole_output_and_the_value(aleph, workspace):
    (workspace / "a.log").write_text("ok\nERROR é\n" * 20_000)
    result = aleph("exec", "a.log", "-c", "print(ctx, end=''); cite('ERROR é', (4, 4)); grep_c('ERROR')")
    assert (result.returncode, result.stdout) == (0, "ok\nERROR é\n" * 20_000 + "20000\n")
    assert result.stderr == "cited line 4: ERROR é\n"


def test_exec_reads_standard_input(aleph):
    for path in ["-", "/dev/stdin"]:
        assert aleph("exec", path, "-c", "-line_count()", input="a\r\nb\r\n").stdout == "-2\n"
    assert "File too large" in aleph("exec", "-", "-c", "1", "--max-file-size", 3, input="four").stderr


def test_failures_go_to_stderr_with_a_status(aleph):
    failed = aleph("exec", "-", "-c", "print('kept'); 1 / 0")
    assert (failed.returncode, failed.stdout) == (1, "kept\n")
    assert failed.stderr.endswith("ZeroDivisionError: division by zero\n")
    assert "exceeded 0.2s timeout" in aleph("--timeout", 0.2, "exec", "-", "-c", "while True: pass").stderr
    missing = aleph("exec", "missing.log", "-c", "1")
    assert (missing.returncode, "File not found" in missing.stderr) == (2, True)


def test_a_reader_that_leaves_early_is_no_error():
    pipeline = f"set -o pipefail; '{ALEPH}' exec - -c 'print(\"x\\n\" * 10**6)' </dev/null | head -1"
    result = subprocess.run(["/bin/bash", "-c", pipeline], capture_output=True, env={**os.environ, "PATH": os.defpath})
    assert (result.returncode, result.stdout, result.stderr) == (0, b"x\n", b"")


def test_the_version(aleph):
    assert aleph("--version").stdout == f"aleph {importlib.metadata.version('aleph')}\n"
