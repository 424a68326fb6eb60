"""read_file, write_file and rg_search, the guide's scenarios, and the guard under every tool."""

import json
import os
import threading

import pytest

from support.trees import write

ACTIONS = {
    "read_file": {"path": "a.txt"},
    "rg_search": {"pattern": "a"},
    "write_file": {"path": "a.txt", "content": "a"},
    "run_command": {"cmd": "true"},
    "run_tests": {"runner": "pytest", "args": ["--version"]},
}


def test_a_python_project(working, workspace):
    write(
        workspace,
        {"app.py": "def one(): return 2\n", "tests/test_app.py": "import app\ndef test(): assert app.one() == 1\n"},
    )
    server = working("--workspace-root", workspace)
    assert server.json("run_tests")["failed"] == 1
    server.call("write_file", path="app.py", content="def one():\n    return 1\n")
    assert server.json("run_tests")["passed"] == 1


def test_a_folder_of_a_monorepo(working, workspace):
    write(
        workspace,
        {".git/HEAD": "", ".gitignore": "*.min.js", "back/b.js": "x", "front/a.js": "x", "front/a.min.js": "x"},
    )
    server = working("--workspace-root", workspace / "front")
    assert [match["path"] for match in server.json("rg_search", pattern="x")["matches"]] == ["a.js"]
    assert "escapes workspace root" in server.fail("read_file", path="../back/b.js")


def test_a_longer_time_out_and_larger_limits(working):
    small = working("--timeout", 0.3)
    assert json.loads(small.fail("run_command", cmd="sleep 1"))["timed_out"]
    assert "Content too large to write" in small.fail("write_file", path="big", content="x\n" * 1_000_000)
    large = working(*"--timeout 60 --max-output 50000 --max-read-bytes 5000000 --max-write-bytes 5000000".split())
    assert large.json("run_command", cmd="sleep 1")["exit_code"] == 0
    large.call("write_file", path="big", content="x\n" * 1_000_000)
    assert 40_000 < len(large.call("read_file", path="big", limit=10**6)) <= 50_000
    assert "load_file" in small.fail("read_file", path="big")
    assert working("--max-file-size", 3_000_000).json("read_file", path="big")["total_lines"] == 1_000_000


def test_any_git_repository(working, tmp_path):
    write(tmp_path, {"one/.git/HEAD": "", "two/.git/HEAD": "", "plain/a.txt": "a"})
    server = working("--workspace-mode", "git")
    server.call("write_file", path=str(tmp_path / "two/a.txt"), content="a")
    assert "is not inside a git repository" in server.fail("read_file", path=str(tmp_path / "plain/a.txt"))
    server.call("run_command", cmd="touch mine ../two/theirs", cwd=str(tmp_path / "one"))
    assert ((tmp_path / "one/mine").exists(), (tmp_path / "two/theirs").exists()) == (True, False)


def test_the_gates_and_the_list(serve, working, workspace):
    write(workspace, {"a.txt": "a"})
    off, careful, read_only = serve(), working("--require-confirmation"), working("--action-policy", "read-only")
    for tool, arguments in ACTIONS.items():
        assert "Actions are disabled" in off.fail(tool, **arguments)
        assert "Confirmation required" in careful.fail(tool, **arguments)
        careful.call(tool, confirm=True, **arguments)
    assert "read-only. Filesystem writes are blocked" in read_only.fail("write_file", **ACTIONS["write_file"])
    assert "read-only. Process execution is blocked" in read_only.fail("run_tests")

    def listed(server):
        return {tool.name for tool in server.tools()} & set(ACTIONS)

    assert (listed(off), listed(read_only), listed(careful)) == (set(), {"read_file", "rg_search"}, set(ACTIONS))
    assert listed(serve("--tools", "commands")) == {"run_command", "run_tests"}


def test_read_file(server, workspace):
    write(workspace, {"a.txt": "one\r\n\f\r\nthree\r\n".encode("utf-16"), "empty": "", "image": b"\x89PNG\x00"})
    read = server.json("read_file", path="a.txt", start_line=2, limit=1, include_raw=True)
    assert (read["content"], read["content_raw"], read["end_line"], read["next_start_line"]) == (
        "     2\t\f",
        "\f",
        2,
        3,
    )
    assert server.call("read_file", path="a.txt", start_line=3, output="markdown") == "3:three"
    assert server.json("read_file", path="empty")["total_lines"] == 0
    assert "has 3 lines" in server.fail("read_file", path="a.txt", start_line=4)
    assert "binary" in server.fail("read_file", path="image")


def test_writes_are_atomic_keep_the_mode_and_stay_out_of_git(server, workspace):
    write(workspace, {"run.sh": "old", ".git/config": "mine"})
    (workspace / "run.sh").chmod(0o750)
    (workspace / "alias").symlink_to(".git")
    (workspace / "link.sh").symlink_to("run.sh")
    with (workspace / "run.sh").open() as reader:
        assert server.json("write_file", path="link.sh", content="é\r\n")["bytes_written"] == 4
        assert reader.read() == "old"
    for call in [server.start("write_file", path="run.sh", content="x", mode="append") for _ in range(20)]:
        call.result()
    assert ((workspace / "run.sh").read_bytes(), (workspace / "run.sh").stat().st_mode & 0o777) == (
        "é\r\n".encode() + b"x" * 20,
        0o750,
    )
    server.call("write_file", path="new/deep/a.txt", content="")
    for path in [".git/config", "alias/hooks/x", "new/.GIT/x", "new/.git"]:
        assert "inside .git" in server.fail("write_file", path=path, content="x")
    assert "is a folder" in server.fail("write_file", path="new", content="x")
    assert sorted(os.listdir(workspace)) == [".git", "alias", "link.sh", "new", "run.sh"]


@pytest.mark.parametrize("pattern", ["--verbose", "(?<=é )--verbose"])
def test_rg_search_gives_exact_totals_in_order(server, workspace, pattern):
    files = {f"src/{n:03}.py": "first\né --verbose\n" * 3 for n in range(200)}
    write(
        workspace,
        {
            **files,
            ".gitignore": "build",
            "build/a.py": "é --verbose",
            "data.bin": "\0é --verbose",
            "notes.md": "é --verbose",
        },
    )
    found = server.json("rg_search", pattern=pattern, offset=4, max_results=2)
    assert (found["match_count"], found["total"], found["truncated"], found["next_offset"]) == (601, 601, True, 6)
    assert found["matches"][0] == {"path": "src/001.py", "line": 2, "column": 3, "text": "é --verbose"}
    assert found["notices"] == ["Skipped: 1 binary, 1 hidden (.gitignore)."]
    assert server.json("rg_search", pattern=pattern, glob="!*.py")["total"] == 1
    assert server.json("rg_search", pattern=pattern, paths=["src/00*.py", "src/001.py", "notes.md"])["total"] == 31
    assert (
        server.call("rg_search", pattern=pattern, paths="notes.md", output="markdown")
        == "Found 1 matching line:\nnotes.md:1:é --verbose"
    )
    assert len(server.call("rg_search", pattern=pattern, max_results=0, load_context_id="hits")) <= 10_000
    assert server.run("line_count(), tail(1)", context_id="hits") == "(601, 'src/199.py:6:3:é --verbose')"
    assert "Invalid regex" in server.fail("rg_search", pattern="(")
    assert "File not found" in server.fail("rg_search", pattern="a", paths=["missing"])


def attempts(path):
    folder = os.path.dirname(path)
    return [
        ("read_file", {"path": path}),
        ("load_file", {"path": path}),
        ("load_file", {"path": folder or "."}),
        ("load_file", {"path": f"{folder or '.'}/*.txt"}),
        ("search_context", {"pattern": "PRIV.*"}),
        ("rg_search", {"pattern": "PRIV.*", "paths": [path]}),
        ("rg_search", {"pattern": "PRIV.*"}),
        ("write_file", {"path": path, "content": "changed"}),
        ("write_file", {"path": path, "content": "changed", "mode": "append"}),
        ("write_file", {"path": os.path.join(folder, "new/new.txt"), "content": "changed"}),
        ("run_command", {"cmd": f"cat {path}; echo changed >> {path}", "shell": True}),
        ("run_command", {"cmd": "cat note.txt; touch new.txt", "shell": True, "cwd": folder or "."}),
    ]


def assert_untouched(server, other, paths):
    for path in paths:
        for tool, arguments in attempts(path):
            assert "PRIVATE" not in server.result(tool, **arguments).content[0].text, (tool, arguments)
    assert (os.listdir(other), (other / "note.txt").read_text()) == (["note.txt"], "PRIVATE")


def test_no_path_leads_outside(working, workspace, tmp_path):
    other = tmp_path / "ws-other"
    write(other, {"note.txt": "PRIVATE"})
    for name, target in {"folder": other, "file.txt": other / "note.txt", "dangling": other / "new.txt"}.items():
        (workspace / name).symlink_to(target)
    server = working()
    assert_untouched(
        server, other, ["folder/note.txt", "file.txt", "dangling", "../ws-other/note.txt", str(other / "note.txt")]
    )
    assert "escapes workspace root" in server.fail("write_file", path="dangling", content="x")


def test_a_folder_swapped_for_a_symlink_during_calls_leads_nowhere(working, workspace, tmp_path):
    other = tmp_path / "ws-other"
    write(other, {"note.txt": "PRIVATE"})
    write(workspace, {"real/note.txt": "public"})
    (workspace / "link").symlink_to(other)
    server, done = working(), threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                try:
                    os.rename(workspace / name, workspace / "swapped")
                    os.rename(workspace / "swapped", workspace / name)
                except OSError:
                    # A write made the folder while it was away.
                    os.rename(workspace / "swapped", workspace / f"made-{os.urandom(4).hex()}")

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        assert_untouched(server, other, ["swapped/note.txt"] * 40)
    finally:
        done.set()
        swapper.join()


def test_a_search_never_gives_an_unexplained_zero(server, workspace):
    write(workspace.parent, {".gitignore": "*", "ws/.git/HEAD": ""})
    write(workspace, {".gitignore": "*.log\n.rc", "a.py": "code", "logs/a.log": "needle", ".rc": "needle"})
    assert server.json("rg_search", pattern="code")["total"] == 1
    assert "2 ignored by .gitignore" in server.json("rg_search", pattern="needle")["notices"][0]
    for selection in [{"paths": "logs/*.log"}, {"glob": "*.log"}, {"glob": ".rc"}]:
        assert server.json("rg_search", pattern="needle", **selection)["total"] == 1
    assert "No file was searched" in server.call("rg_search", pattern="needle", glob="*.rs")


def test_appending_to_utf_16_is_refused(server, workspace):
    write(workspace, {"a.txt": "a".encode("utf-16")})
    assert "UTF-16" in server.fail("write_file", path="a.txt", content="b", mode="append")
