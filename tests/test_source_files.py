"""What a load takes from a project, and what it makes of it: HTML, hidden files, escape codes, a file that is cut."""

import bz2
import gzip
import os
import threading
import zipfile

import pytest

from support.trees import write

PAGE = "<!DOCTYPE html><html><body><form>Name</form></body></html>\n"
COLOURED = "test_a \x1b[1;31mFAILED\x1b[0m\x1b[K\r\n"


def text_of(server, path, **options):
    server.call("load_file", path=path, **options)
    return server.run("ctx")


@pytest.mark.parametrize(
    "source",
    [
        "<form>Name</form>",
        "<header><svg><title>Logo</title></svg></header>",
        "<html><body>{% if a %}Name{% endif %}</body></html>",
        '<html><a href="{{ url }}">Name</a></html>',
        "<html><p><%= name %></p></html>",
        "<html><p><?php echo $name ?></p></html>",
    ],
)
def test_templates_and_fragments_are_source(server, workspace, source):
    write(workspace, {"a.html": source})
    assert text_of(server, "a.html") == repr(source)
    assert text_of(server, ".") == repr(source + "\n")


def test_a_page_is_extracted_and_the_reply_says_so(server, workspace):
    page = "<html><script>f({{a}})</script><p>Write <code>{% if %}</code></p></html>"
    write(workspace, {"a.html": page, "b.htm": PAGE})
    assert 'text of 1 HTML page; format="text"' in server.call("load_file", path="a.html")
    assert server.run("ctx") == repr("Write {% if %}\n")
    assert 'text of 2 HTML pages; format="text"' in server.call("load_file", path=".")


def test_html_in_a_work_tree_is_source(server, workspace):
    write(workspace, {"repo/.git/HEAD": "", "repo/t/a.html": PAGE, "saved.html": PAGE})
    assert text_of(server, "repo/t/a.html") == repr(PAGE)
    assert text_of(server, ".") == repr(PAGE + "Name\n")


def test_a_work_tree_has_its_hidden_files(server, workspace):
    files = [".git/config", ".github/ci.yml", ".cache/a.yml", "src/.rc", "sub/.git"]
    write(workspace, {".gitignore": ".cache\n", **dict.fromkeys(files, "needle")})
    assert "[Skipped: 1 ignored by .gitignore.]" in server.call("load_file", path=".")
    assert server.run("files()") == "['.github/ci.yml', '.gitignore', 'src/.rc']"
    assert server.json("rg_search", pattern="needle")["total"] == 2
    assert server.json("rg_search", pattern="needle", glob="*.yml")["total"] == 1
    write(workspace, {".github/new.yml": ""})
    assert "(.github/new.yml)" in server.call("search_context", pattern="needle")


def test_hidden_files_elsewhere_are_named(server, workspace):
    write(workspace, dict.fromkeys([".github/ci.yml", "a/.rc", "a/b.txt"], "needle"))
    notice = "2 hidden (.github, a/.rc)"
    assert notice in server.call("load_file", path=".")
    assert notice in server.call("rg_search", pattern="needle")
    assert notice in server.call("load_workspace_manifest")


def test_a_search_names_the_compressed_files(server, workspace):
    write(workspace, {"a.log.gz": gzip.compress(b"needle"), "b.1": bz2.compress(b"needle"), "c.bin": b"\0"})
    assert server.json("rg_search", pattern="needle")["notices"] == [
        "Skipped: 1 binary.",
        "Skipped as compressed files or documents: a.log.gz, b.1. load_file reads each by its path.",
    ]
    assert text_of(server, "b.1") == "'needle'"


@pytest.mark.parametrize("path", ["logs/a.log", "logs", "a.log.gz", "a.zip"])
def test_colour_codes_hide_no_match(server, workspace, path):
    write(workspace, {"logs/a.log": COLOURED, "a.log.gz": gzip.compress(COLOURED.encode())})
    with zipfile.ZipFile(workspace / "a.zip", "w") as archive:
        archive.writestr("a.log", COLOURED)
    assert 'format="text" keeps them' in server.call("load_file", path=path)
    assert server.run("ctx") == repr("test_a FAILED\n")
    assert '"test_a FAILED"' in server.call("finalize", answer="a", citations=["test_a FAILED"])
    assert text_of(server, path, format="text") == repr(COLOURED.replace("\r", ""))


def test_other_sequences_go_and_other_text_stays(server, workspace):
    dropped = "\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x1b(B\x1b[?25l\x1b7\x1b[38:5:1m\n"
    kept = "\x1b]unended\n\x1bé \\x1b[0m \x1b[1"
    write(workspace, {"a.log": dropped * 20_000 + kept})
    server.call("load_file", path="a.log")
    assert server.run(f"ctx == 'link\\n' * 20_000 + {kept!r}") == "True"


def test_the_file_tools_drop_colour_codes_too(server, workspace):
    write(workspace, {"a.log": COLOURED})
    assert server.json("rg_search", pattern="test_a FAILED")["total"] == 1
    read = server.json("read_file", path="a.log", include_raw=True)
    assert read["content"].endswith("\ttest_a FAILED")
    assert read["content_raw"] == COLOURED.rstrip()
    assert "were dropped" in read["notices"][0]
    assert 'a.log, line 1: "test_a FAILED"' in server.call("finalize", answer="a", citations=["test_a FAILED"])


@pytest.mark.parametrize("path", ["logs/a.log", "logs"])
def test_a_file_that_is_cut_during_its_load_is_not_loaded(wire, workspace, path):
    log = workspace / "logs/a.log"
    write(workspace, {"logs/a.log": "a line of the log\n" * 10_000_000, "logs/b.log": "whole\n"})
    client = wire("--enable-actions")
    client.initialize()
    has_replied = threading.Event()

    def bytes_read():
        with open(f"/proc/{client.process.pid}/io") as counters:
            return int(counters.readline().split()[1])

    def cut_once_reading(before):
        while bytes_read() < before + 1_000_000 and not has_replied.is_set():
            pass
        os.truncate(log, 100_000_000)

    cutter = threading.Thread(target=cut_once_reading, args=[bytes_read()])
    cutter.start()
    reply = client.call("load_file", path=path)
    has_replied.set()
    cutter.join()
    assert "cut short" in reply
    assert "6 chars, 1 line in 1 file" in reply if path == "logs" else "Context loaded" not in reply
