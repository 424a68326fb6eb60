"""A folder or a glob as one context."""

import os
import re
import shutil

import pytest

from support.trees import write
from support.wire import ALEPH, Wire

FILES = {
    ".gitignore": "build/\n*.log\n",
    "a.py": "import os\nx = 1  # TODO: é",
    "empty.py": "",
    "src/a.py": "first\r\nimport re\r\n10.0.0.1\r\n",
    "src/rows.csv": "id,n\n1,a\n2,b\n",
    "src/image.png": b"\x89PNG\x00import",
    "build/b.py": "import sys",
    "run.log": "import",
}


@pytest.fixture(params=[0, 3_000_000], ids=["small", "mapped"])
def server(server, workspace, request):
    write(workspace, {**FILES, "0.txt": "=" * request.param})
    (workspace / "link.py").symlink_to("a.py")
    server.loaded = server.call("load_file", path=".")
    return server


def test_the_load_counts_what_it_skipped(server):
    assert " in 5 files" in server.loaded
    assert server.loaded.endswith(
        "[Skipped: 1 binary, 1 hidden (.gitignore), 2 ignored by .gitignore, 1 symlinks or special files.]"
    )
    assert server.run("files()") == "['0.txt', 'a.py', 'empty.py', 'src/a.py', 'src/rows.csv']"
    assert server.run("file_text('a.py'), file_text('empty.py'), file_text('rows.csv')[:2]") == repr(
        (FILES["a.py"], "", "id")
    )
    assert "It has: 0.txt, a.py" in server.run_failing("file_text('b.py')")


@pytest.mark.parametrize("pattern", ["^import", "^(?=i)import"])
def test_hits_carry_their_file_and_its_own_numbers(server, pattern):
    assert server.call("search_context", pattern=pattern, context_lines=1) == (
        "Found 2 matching lines:\na.py:1:import os\n2-x = 1  # TODO: é\n--\n1-first\nsrc/a.py:2:import re\n3-10.0.0.1"
    )
    only_src = {"total": 1, "matches": [{"path": "src/a.py", "line": 2, "text": "import re"}]}
    for glob in ["src", "src/*.py", "src/**"]:
        assert server.json("search_context", pattern=pattern, path=glob) == only_src
    assert server.json("search_context", pattern=pattern, path="*.py")["total"] == 2
    assert "No file '*.rs'" in server.fail("search_context", pattern=pattern, path="*.rs")


def test_peeking_and_helpers_go_by_file(server):
    assert server.call("peek_context", path="src/a.py", unit="lines", start=2, end=9) == "2:import re\n3:10.0.0.1"
    assert server.call("peek_context", path="a.py", start=-1) == "é"
    assert "[From src/a.py:3 to src/rows.csv:3." in server.call("peek_context", start=-16)
    assert "Give path too" in server.fail("peek_context", unit="lines", start=1)
    assert server.run("show(2, 2, path='src/a.py')") == "'2:import re'"
    assert server.run("search('first')") == repr(
        [{"match": "first", "line_num": 1, "context": "first\nimport re\n10.0.0.1", "path": "src/a.py"}]
    )
    assert server.run("[(ip['path'], ip['line_num']) for ip in extract_ips()]") == "[('src/a.py', 3)]"
    chunks = [("src/rows.csv", 1, "id,n\n1,a\n"), ("src/rows.csv", 3, "id,n\n2,b\n")]
    assert server.run("[(c.path, c.line, c) for c in chunk_lines(10)][-2:]") == repr(chunks)


def test_citations_name_their_file(server):
    assert "'path': 'src/a.py'" in server.run("cite('import', (2, 2))")
    assert "It is at src/a.py:2" in server.run_failing("cite('import re', path='a.py')")
    assert "use line_range=(2, 2)" in server.run_failing("cite('import', (1, 1), path='src/a.py')")
    assert "not in the context" in server.run_failing("cite('é first')")
    answer = server.call(
        "finalize", answer="a", citations=["import os x = 1", {"snippet": "2,b", "path": "src/rows.csv"}]
    )
    assert [line.split(': "')[0] for line in answer.splitlines() if line.startswith("- ")] == [
        "- src/a.py:2",
        "- a.py:1-2",
        "- src/rows.csv:3",
    ]


def test_the_reply_says_which_files_changed(server, workspace):
    server.run("kept = cite('import re')")
    write(workspace, {"other.log": "ignored", ".hidden": ""})
    assert "Stale" not in server.call("search_context", pattern="x")
    write(workspace, {"a.py": "changed", "src/new/b.py": ""})
    (workspace / "empty.py").unlink()
    assert "has changed (a.py, empty.py, src/new/b.py)" in server.call("search_context", pattern="x")
    assert "Variables kept: kept" in server.call("load_file", path=".")
    assert server.call("finalize", answer="a").endswith('- src/a.py:2: "import re"')


def test_globs(server, aleph, workspace):
    write(workspace, {"pages/[id].py": "x", "latin.py": b"a\n\xe9"})

    def files(path):
        server.call("load_file", path=path, context_id=path)
        return eval(server.run("files()", context_id=path))

    assert files("*.py") == ["a.py", "empty.py", "latin.py"]
    assert files("**/a.py") == ["a.py", "src/a.py"]
    assert files("src/*.{py,csv}") == ["src/a.py", "src/rows.csv"]
    assert files("build") == ["build/b.py"]
    assert files("pages/[id].py") == []
    assert "first at latin.py:2" in server.call("load_file", path="l*.py")
    assert "File not found" in server.fail("load_file", path="*.rs")
    assert aleph("exec", "src", "-c", "files()").stdout == "['src/a.py', 'src/rows.csv']\n"


def test_a_file_that_cannot_be_read_is_named_and_fails_nothing(workspace):
    write(workspace, {"open.txt": "a", "shut.txt": "b", "shut/c.txt": "c"})
    for name in ("shut.txt", "shut"):
        (workspace / name).chmod(0)
    # Root reads anything, unless it gives up that power.
    as_a_user = [shutil.which("setpriv", path=os.defpath), "--bounding-set=-dac_override,-dac_read_search"] * (
        os.geteuid() == 0
    )
    with Wire([*as_a_user, ALEPH, "--enable-actions"]) as client:
        client.initialize()
        reply = client.call("load_file", path=".")
    assert " in 1 file" in reply
    assert "Could not read: shut: Permission denied (os error 13), shut.txt (permission denied)" in reply


def test_a_symlink_that_now_leads_elsewhere_is_stale(serve, workspace):
    write(workspace, {"v1/a": "old", "v2/a": "new"})
    (workspace / "current").symlink_to("v1")
    server = serve("--load", "current")
    (workspace / "current").unlink()
    (workspace / "current").symlink_to("v2")
    assert "'current' has moved" in server.call("search_context", pattern="old")


def test_a_cut_peek_says_how_to_go_on_in_its_file(serve, workspace):
    write(workspace, {"two/a.txt": "a\n" * 500, "two/b.txt": "b\n" * 500})
    reply = serve("--load", "two", "--max-output", 500).call("peek_context", path="b.txt", unit="lines", end=400)
    assert re.search(r"with path='b.txt', unit=lines, start=\d+, end=400 ", reply)
