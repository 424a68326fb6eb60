"""What a restart, a changed file or a grown log costs, beside the first time. Also loops over files and quotes.

    .venv/bin/python tests/bench/store.py [--pdf FILE]

The PDFs are five pages each, cut from one long PDF: by default the manual in Debian's debian-policy.
"""

import argparse
import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import pypdfium2

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.common import ENVIRONMENT, SCRATCH, empty_the_store, log_of, median
from support.wire import ALEPH, Wire

PDFS, PAGES_EACH = 1000, 5
QUESTION = {"query": "connection timeout", "output": "json"}


def server(folder, *flags):
    command = [ALEPH, "--enable-actions", "--workspace-root", folder, "--timeout", "120", *flags]
    wire = Wire(command, env={**ENVIRONMENT, "XDG_STATE_HOME": tempfile.mkdtemp(dir=folder.parent)})
    wire.initialize()
    return wire


def timed(wire, tool, **arguments):
    return median(lambda: wire.call(tool, **arguments), 1)


def check(answer, expected):
    if answer != expected:
        sys.exit(f"got {answer[:300]!r}, and expected {expected[:300]!r}")


def show(name, first, again):
    print(f"| {name} | {first * 1000:,.0f} ms | {again * 1000:,.0f} ms | {first / again:.0f}x |")


def write_pdf(source, number, path):
    """Each number gives other pages."""
    step, first = divmod(number, len(source))
    excerpt = pypdfium2.PdfDocument.new()
    excerpt.import_pages(source, [(first + page * (step + 1)) % len(source) for page in range(PAGES_EACH)])
    excerpt.save(path)


def documents(folder, long_pdf):
    content = long_pdf.read_bytes()
    source = pypdfium2.PdfDocument(gzip.decompress(content) if long_pdf.suffix == ".gz" else content)
    for number in range(PDFS):
        write_pdf(source, number, folder / f"{number}.pdf")
    checksum = "import zlib; zlib.crc32(ctx.encode())"
    with server(folder) as wire:
        first, _ = timed(wire, "load_file", path=".")
    write_pdf(source, PDFS, folder / "7.pdf")
    with server(folder) as wire, server(folder, "--cache-size", "0") as without_store:
        again, _ = timed(wire, "load_file", path=".")
        without_store.call("load_file", path=".")
        check(wire.call("exec_python", code=checksum), without_store.call("exec_python", code=checksum))
    show(f"{PDFS:,} PDFs, after a restart and one changed file", first, again)


def ranked_search(folder):
    log = Path(shutil.copy(log_of(200), folder / "app.log"))
    with server(folder) as wire:
        wire.call("load_file", path=log.name)
        first, _ = timed(wire, "semantic_search", **QUESTION)
        with log.open("a") as file:
            file.write("connection timeout\n")
        wire.call("load_file", path=log.name)
        grown, grown_reply = timed(wire, "semantic_search", **QUESTION)
    with server(folder) as wire, server(folder, "--cache-size", "0") as without_store:
        wire.call("load_file", path=log.name)
        restarted, restarted_reply = timed(wire, "semantic_search", **QUESTION)
        without_store.call("load_file", path=log.name)
        expected = without_store.call("semantic_search", **QUESTION)
    check(grown_reply, expected)
    check(restarted_reply, expected)
    show("Ranked search on 200 MB, after it grew by a line", first, grown)
    show("The same, after a restart", first, restarted)


def many_files(folder):
    made = 0
    for count in (9_000, 90_000):
        for number in range(made, count):
            (folder / str(number)).mkdir()
            (folder / str(number) / "note.txt").write_text("text\n")
        made = count
        with server(folder) as wire:
            wire.call("load_file", path=".")
            wire.call("exec_python", code="1")
            seconds, reply = timed(wire, "exec_python", code="sum(len(file_text(path)) for path in files())")
        check(reply, str(5 * count))
        print(f"`file_text` over {count:,} files: {seconds:.2f} s")


def many_quotes(folder):
    log = Path(shutil.copy(log_of(57), folder / "app.log"))
    with server(folder) as wire:
        wire.call("load_file", path=log.name)
        wire.call("exec_python", code="lines = ctx.splitlines(); numbers = range(0, len(lines), len(lines) // 10_000)")
        code = "sum(cite(lines[number])['line_range'][0] == number + 1 for number in numbers[:10_000])"
        seconds, reply = timed(wire, "exec_python", code=code)
    check(reply, "10000")
    print(f"10,000 `cite` calls on 57 MB: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pdf", type=Path, default=Path("/usr/share/doc/debian-policy/policy.pdf.gz"))
    parser.add_argument("--only", choices=["documents", "ranked_search", "many_files", "many_quotes"], nargs="+")
    options = parser.parse_args()
    measures = {
        "documents": lambda folder: documents(folder, options.pdf),
        "ranked_search": ranked_search,
        "many_files": many_files,
        "many_quotes": many_quotes,
    }
    SCRATCH.mkdir(parents=True, exist_ok=True)
    print("| Call | The first time | Again | Ratio |\n|---|--:|--:|--:|")
    for name in options.only or measures:
        empty_the_store()
        with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
            (folder := Path(scratch, "workspace")).mkdir()
            measures[name](folder)


if __name__ == "__main__":
    main()
