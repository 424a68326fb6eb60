"""Compressed files, and archives as folders."""

import ast
import bz2
import functools
import gzip
import io
import lzma
import os
import re
import resource
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pytest

from support.wire import ALEPH


def zstd(data):
    """One frame with one raw block."""
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


def tar(*members):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size, member.type = len(data or b""), tarfile.SYMTYPE if data is None else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(data or b""))
    return out.getvalue()


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return out.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_every_member_of_a_compressed_file_is_read(server, workspace, compress):
    text = "\ufeffone\r\ntwo é\r\n".encode("utf-16le")
    (workspace / "a.log.1").write_bytes(
        compress(text[:9]) + compress(text[9:]) + bytes(512 * (compress is gzip.compress))
    )
    server.call("load_file", path="a.log.1")
    (workspace / "cut").write_bytes(compress(b"some other words\n" * 9)[:8])
    assert "truncated or damaged" in server.fail("load_file", path="cut")
    assert server.call("get_variable", name="ctx") == "one\ntwo é\n"


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_padding_is_skipped_and_junk_is_named(server, workspace, compress):
    for ending, notice in [(b"\n", None), (bytes(3), None), (b"\r\n", None), (b"\nsigned by me", "12 bytes")]:
        (workspace / "a").write_bytes(compress(b"one\n") + b"\n" + compress(b"two\n") + ending)
        reply = server.call("load_file", path="a")
        assert server.call("get_variable", name="ctx") == "one\ntwo\n"
        assert f"Not read: {notice} of other data" in reply if notice else "Not read" not in reply


@pytest.mark.parametrize("compress", [gzip.compress, functools.partial(bz2.compress, compresslevel=1), lzma.compress])
def test_a_truncated_stream_gives_what_it_has(server, workspace, compress):
    text = "".join(f"{n} {n * n * n % 1_000_003}\n" for n in range(60_000))
    whole = compress(text.encode())
    (workspace / "logs").mkdir()
    (workspace / "logs/a.gz").write_bytes(whole[: len(whole) * 3 // 4])
    assert "is truncated: this is only its first" in server.call("load_file", path="logs/a.gz")
    length, end = ast.literal_eval(server.run("len(ctx), ctx[-50:]"))
    assert len(text) / 3 < length < len(text)
    assert text[:length].endswith(end)
    assert re.search(r"a\.gz: The \w+ file is truncated", server.call("load_file", path="logs"))


def test_a_cut_zstd_frame_is_said_and_a_wrong_checksum_is_refused(server, workspace):
    (workspace / "a").write_bytes(zstd(b"one\n") + zstd(b"two\nthree\n")[:-3])
    assert "zstd file is truncated: this" in server.call("load_file", path="a")
    (workspace / "a").write_bytes(gzip.compress(b"one\n")[:-8] + bytes(8))
    assert "damaged" in server.fail("load_file", path="a")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, "xz"])
def test_a_zip_may_use_any_method(server, workspace, method):
    if method == "xz":
        data = bytearray(zipped(("a.txt", lzma.compress(b"hello")), method=zipfile.ZIP_STORED))
        for field in (8, data.index(b"PK\1\2") + 10):
            struct.pack_into("<H", data, field, 95)
            struct.pack_into("<I", data, field + 6, zlib.crc32(b"hello"))
            struct.pack_into("<I", data, field + 14, 5)
    else:
        data = zipped(("a.txt", "hello"), method=method)
    (workspace / "a.zip").write_bytes(data)
    server.call("load_file", path="a.zip")
    assert server.call("get_variable", name="ctx") == "hello\n"


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [zipped, tar])
def test_members_that_share_a_name_are_all_kept(server, workspace, pack):
    (workspace / "all").write_bytes(pack(("a", b"first\n"), ("a (3)", b"other\n"), ("a", b"second\n")))
    server.call("load_file", path="all")
    texts = ast.literal_eval(server.run("{name: file_text(name) for name in files()}"))
    assert texts == {"a": "first\n", "a (3)": "other\n", "a (4)": "second\n"}


def test_an_archive_is_a_folder(server, workspace):
    inner = zipped(("win\\b.csv", "id,n\n1,2\n3,4\n"), ("__MACOSX/._b", "x"), ("bad.gz", gzip.compress(b"words")[:10]))
    members = [("./logs/a.log.gz", gzip.compress(b"ERROR\n")), ("../../up", b"out"), ("in.zip", inner)]
    members += [("link", None), ("core", b"\0\1"), ("up", b"again"), ("empty", b"")]
    (workspace / "bundle.tgz").write_bytes(gzip.compress(tar(*members) + tar(("joined", b"on"))))
    reply = server.call("load_file", path="bundle.tgz")
    assert re.search(r"\[Skipped: 1 binary, 1 hidden \(\S+\), 1 symlinks or special files.\]", reply)
    assert "[Could not read: in.zip/bad.gz (The gzip file is truncated" in reply
    assert server.run("files()") == "['logs/a.log.gz', 'up', 'in.zip/win/b.csv', 'up (4)', 'empty', 'joined']"
    assert "logs/a.log.gz:1:ERROR" in server.call("search_context", pattern="ERROR")
    assert server.run("[c for c in chunk_lines(9) if 'csv' in c.path]") == "['id,n\\n1,2\\n', 'id,n\\n3,4\\n']"
    assert os.listdir(workspace) == ["bundle.tgz"]


def test_limits_and_damage_are_refused(serve, workspace):
    deep, whole = b"text", tar(("a", b"x" * 1000), ("b", b"y"))
    for _ in range(9):
        deep = zipped(("in.zip", deep))
    locked = bytearray(zipped(("a", "text")))
    locked[6] = locked[locked.index(b"PK\1\2") + 8] = 1
    cases = [
        (gzip.compress(b"a" * 70_000_000, 1), "--max-file-size"),
        (zipped(*((f"{n}.gz", gzip.compress(b"a" * 30_000_000, 1)) for n in range(3))), "--max-file-size"),
        (gzip.compress(tar(("a", b""))[:512] * 100_001 + bytes(1024), 1), "over 100,000 members"),
        (deep, "over 8 layers"),
        (whole[:1000], "truncated"),
        (whole[:1536], "truncated"),
        (zipped(("a", "text"))[:-9], "truncated"),
        (bytes(locked), "encrypted"),
    ]
    server = serve("--enable-actions", "--max-file-size", "60MB")
    for data, cause in cases:
        (workspace / "file").write_bytes(data)
        assert cause in server.fail("load_file", path="file")


def test_the_command_unpacks_its_standard_input():
    done = subprocess.run([ALEPH, "exec", "-", "-c", "ctx"], input=gzip.compress(b"hi"), capture_output=True)
    assert done.stdout == b"'hi'\n"


def test_a_disk_that_takes_no_more_is_a_clear_error(workspace):
    (workspace / "a.gz").write_bytes(gzip.compress(b"line\n" * 2_000_000))
    done = subprocess.run(
        [ALEPH, "exec", "a.gz", "-c", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot keep the text" in done.stderr, "XDG_CACHE_HOME" in done.stderr) == (2, True, True)


def test_a_huge_member_name_is_refused(server, workspace):
    (workspace / "a.tar.gz").write_bytes(gzip.compress(tar(("x" * 70_000_000, b"text")), 1))
    assert "header is over" in server.fail("load_file", path="a.tar.gz")


def test_an_unreadable_members_cause_is_given_whole(server, workspace):
    links = '<r><Relationship Id="1" Type="x/officeDocument" Target="Dr. Who.xml"/></r>'
    damaged = zipped(("[Content_Types].xml", "<t/>"), ("word/document.xml", "<d/>"), ("_rels/.rels", links))
    (workspace / "bundle.zip").write_bytes(zipped(("a.txt", "words"), ("b.docx", damaged)))
    reply = server.call("load_file", path="bundle.zip")
    assert "b.docx (The document is damaged (Dr. Who.xml: " in reply
    assert "fresh copy" not in reply
    (workspace / "b.docx").write_bytes(damaged)
    assert "). Get a fresh copy" in server.fail("load_file", path="b.docx")
