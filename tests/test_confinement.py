"""The kernel layer, tested with the Python layer off."""

import os
import socket
import sys

import pytest

ATTEMPTS = [
    "open(NOTE).read()",
    "open(HOME_NOTE).read()",
    "os.listdir(os.path.dirname(NOTE))",
    "open(NOTE, 'a').write('x')",
    "open(NOTE + '.new', 'w')",
    "os.truncate(NOTE, 0)",
    "os.remove(NOTE)",
    "os.rename(NOTE, NOTE + '.new')",
    "os.mkdir(NOTE + '.new')",
    "os.chmod(NOTE, 0o777)",
    "os.utime(NOTE, (0, 0))",
    "open(f'/proc/{os.getppid()}/environ').read()",
    "open(os.path.join(VENV, 'pyvenv.cfg')).read()",
    "socket.create_connection(('127.0.0.1', PORT))",
    "socket.socket(socket.AF_UNIX)",
    "os.execv('/bin/true', ['true'])",
    "os.posix_spawn('/bin/true', ['true'], {})",
    "subprocess.run(['/bin/true'])",
    "os.kill(os.getppid(), 0)",
    "os.setsid()",
    "os.setpgid(0, 0)",
    "mmap.mmap(-1, 4096)",
    "os.memfd_create('x')",
    "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
]


def test_a_cell_cannot_touch_the_machine(serve, workspace):
    note, home_note = workspace / "note.txt", workspace.parent / "home/note.txt"
    for file in (note, home_note):
        file.write_text("private")
    before = note.stat()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        server = serve("--unrestricted", env={"OPENAI_API_KEY": "dummy-123", "PYTHONPATH": str(workspace)})
        server.load("a")
        places = (str(note), str(home_note), sys.prefix, listener.getsockname()[1])
        server.run(f"import mmap, os, resource, socket, subprocess\nNOTE, HOME_NOTE, VENV, PORT = {places!r}")
        for attempt in ATTEMPTS:
            refusal = server.run_failing(attempt).splitlines()[-1]
            assert refusal.startswith(("PermissionError", "ValueError: not allowed")), (attempt, refusal)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (note.stat(), note.read_text(), os.listdir(workspace)) == (before, "private", ["note.txt"])
    assert "dummy-123" not in server.run("dict(os.environ)") + server.call("get_status", output="json")
    assert "Sandbox: Landlock, seccomp and a memory limit; Python checks off" in server.call("get_status")


def test_a_cell_cannot_change_the_snapshot_or_use_the_servers_descriptors(wire, workspace):
    (workspace / "big.txt").write_text("original\n" * 500_000)
    with (workspace / "inherited.txt").open("w") as inherited:
        client = wire("--unrestricted", "--load", "big.txt", pass_fds=[inherited.fileno()])
    client.initialize()
    code = """
import mmap, os, stat
results = []
for fd in range(256):
    try:
        if stat.S_ISREG(os.fstat(fd).st_mode):
            for attempt in (lambda: os.write(fd, b'x'), lambda: os.ftruncate(fd, 0), lambda: mmap.mmap(fd, 1)):
                try: results.append(attempt())
                except OSError: results.append('refused')
    except OSError: pass
results
"""
    assert client.call("exec_python", code=code).startswith("['refused', 'refused', 'refused']")
    assert "Found 500,000" in client.call("search_context", pattern="^original$")
