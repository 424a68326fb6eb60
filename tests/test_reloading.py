"""Loading a path again says what is new, and gives what a first load would."""

import gzip
import io
import os
import time
import zipfile

import pytest

LINES = "".join(f"line {number}\n" for number in range(10))


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def rotate(path):
    path.rename(f"{path}.1")
    path.write_text("fresh\n")


def replacing(text):
    def replace(path):
        path.with_name("draft").write_text(text)
        path.with_name("draft").rename(path)

    return replace


CHANGES = {
    "nothing": (lambda path: path.touch(), "Nothing is new", "Nothing is new"),
    "growth": (lambda path: append(path, "x\n" * 342), "+342 lines, from line 11", "Grew: logs/app.log (+342 lines)"),
    "rotation": (rotate, "rotated. This is a new file, and the earlier lines are in app.log.1", "(to logs/app.log.1)"),
    "emptied": (lambda path: path.write_text(""), "truncated; it had 10 lines", "Truncated: logs/app.log"),
    "emptied and written": (lambda path: path.write_text("fresh\n"), "truncated", "Truncated: logs/app.log"),
    "edit": (lambda path: path.write_text(LINES.replace("3", "x") + "more\n"), "rewritten", "Changed: logs/app.log"),
    "saved by an editor": (replacing(LINES.replace("3", "x")), "rewritten", "Changed: logs/app.log"),
    "replacement": (replacing("other\n" * 20), "replaced or rotated", "Changed: logs/app.log"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_reply_says_what_happened(server, workspace, name):
    change, for_the_file, for_the_folder = CHANGES[name]
    (workspace / "logs").mkdir()
    (workspace / "logs/app.log").write_text(LINES)
    assert "last load" not in server.call("load_file", path="logs/app.log")
    server.call("load_file", path="logs", context_id="folder")
    change(workspace / "logs/app.log")
    assert for_the_file in server.call("load_file", path="logs/app.log")
    assert for_the_folder in server.call("load_file", path="logs", context_id="folder")


@pytest.mark.parametrize(("start", "rest"), [(b"a\r", b"\n"), (b"caf\xc3", b"\xa9\n"), (b"a\x1b[3", b"1mred\n")])
def test_a_load_between_two_writes_still_sees_growth(server, workspace, start, rest):
    (workspace / "a.log").write_bytes(b"first\r\n" + start)
    server.call("load_file", path="a.log")
    with open(workspace / "a.log", "ab") as log:
        log.write(rest + b"last\r\n")
    assert "+1 line, from line 2" in server.call("load_file", path="a.log")


def test_files_that_came_and_went_are_named(server, workspace):
    for name in "ab":
        (workspace / name).write_text(name)
    server.call("load_file", path=".")
    (workspace / "b").rename(workspace / "c")
    assert "New: c. Gone: b." in server.call("load_file", path=".")


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_files_that_are_not_read_again_give_the_same_text_and_notices(server, workspace):
    (workspace / "a.zip").write_bytes(zipped(one="no line end", two="x\n", empty="", binary="\0"))
    (workspace / "b.log.gz").write_bytes(gzip.compress(b"\x1b[31mred\x1b[0m \xff"))
    (workspace / "c.log").write_text("large\n" * 400_000)
    (workspace / "d.gz").write_bytes(gzip.compress(b"old"))
    # Only a file that has rested is trusted to be unchanged.
    time.sleep(2.1)
    server.call("load_file", path=".")
    server.call("load_file", path="d.gz", context_id="alone")
    before = os.stat(workspace / "d.gz")
    (workspace / "d.gz").write_bytes(gzip.compress(b"new"))
    os.utime(workspace / "d.gz", ns=(before.st_atime_ns, before.st_mtime_ns))

    again = server.call("load_file", path=".")
    first = server.call("load_file", path=".", context_id="fresh")
    assert again.replace("[Since the last load: Changed: d.gz.]\n", "") == first.replace("'fresh'", "'default'")
    everything = "hash(ctx) == hash(get_context('fresh')), [(path, file_text(path)[:20]) for path in files()]"
    assert server.run(everything) == server.run(everything, context_id="fresh")
    server.call("load_file", path="d.gz", context_id="alone")
    assert server.call("peek_context", context_id="alone") == "new"
