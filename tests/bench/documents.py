"""Documents against markitdown and pdftotext, and a compressed log against gzip.

    .venv/bin/python tests/bench/documents.py

It needs Debian's packages debian-policy, poppler-utils and libreoffice-writer.
"""

import collections
import gzip
import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from bench.common import ENVIRONMENT, SCRATCH, data_file, empty_the_store, install, log_of, median
from support.processes import status
from support.wire import ALEPH, Wire

POLICY = Path("/usr/share/doc/debian-policy")
SHEET = """
import sys, datetime, openpyxl
book = openpyxl.Workbook(write_only=True)
sheet = book.create_sheet("Orders")
sheet.append(["id", "day", "region", "item", "price", "count"])
for n in range(100_000):
    day = datetime.date(2026, 1, 1) + datetime.timedelta(n % 365)
    sheet.append([f"A{n:06}", day, f"region {n % 17}", f"item {n % 991}", n % 5000 / 100, n % 12])
book.save(sys.argv[1])
"""
MARKITDOWN = """
import sys, time, markitdown
started = time.perf_counter()
text = markitdown.MarkItDown().convert(sys.argv[1]).text_content
print(time.perf_counter() - started, text)
"""


def output(*command):
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True).stdout


def words(text):
    return re.findall(r"[^\W_]+", text.lower())


def share_found(reference, text):
    """Each occurrence counts."""
    wanted = collections.Counter(words(reference))
    return f"{(wanted & collections.Counter(words(text))).total() / wanted.total():.1%}"


def load(path):
    """The time in a new server, its worker's start included, and the server's heap afterwards."""

    def once():
        empty_the_store()
        with Wire([ALEPH, "--enable-actions", "--workspace-mode", "any"], env=ENVIRONMENT) as wire:
            wire.initialize()
            seconds, reply = median(lambda: wire.call("load_file", path=str(path)), 1)
            return seconds, int(status(wire.process.pid, "RssAnon")) // 1000, reply

    return sorted(once() for _ in range(3))[1]


def as_docx(path):
    source = data_file(
        "policy.txt", lambda text: text.write_bytes(gzip.decompress((POLICY / "policy.txt.gz").read_bytes()))
    )
    output(
        "soffice", "--headless", "--infilter=Text (encoded):UTF8", "--convert-to", "docx", "--outdir", SCRATCH, source
    )
    (SCRATCH / "policy.docx").rename(path)


def zip_chapters(path):
    with zipfile.ZipFile(path, "w") as archive:
        for chapter in sorted((POLICY / "policy.html").glob("*.html")):
            archive.write(chapter, chapter.name)


def main():
    python = install("markitdown", "markitdown[pdf,docx,xlsx]") / "python"

    def markitdown(path):
        seconds, _, text = output(python, "-c", MARKITDOWN, path).partition(" ")
        return float(seconds), text

    reference = gzip.decompress((POLICY / "policy.txt.gz").read_bytes()).decode()
    pdf = data_file(
        "policy.pdf", lambda path: path.write_bytes(gzip.decompress((POLICY / "policy.pdf.gz").read_bytes()))
    )
    html = data_file("policy-html.zip", zip_chapters)
    poppler = output("pdftotext", pdf, "-")
    print("| Words found in | Aleph | markitdown | pdftotext |\n|---|--:|--:|--:|")
    for path in (pdf, POLICY / "policy.epub", html, data_file("policy.docx", as_docx)):
        texts = [output(ALEPH, "exec", path, "-c", "print(ctx)"), markitdown(path)[1], *[poppler] * (path == pdf)]
        print(f"| {path.name} | {' | '.join(share_found(reference, text) for text in texts)} |")

    pages = output(ALEPH, "exec", pdf, "-c", "print(*map(page_text, pages()), sep='\\f')").split("\f")
    lines = [(number, words(line)) for number, page in enumerate(poppler.split("\f")) for line in page.splitlines()]
    phrases = random.Random(1).sample([(number, line[2:7]) for number, line in lines if len(line) > 9], 500)
    found = sum(" ".join(phrase) in " ".join(words(pages[number])) for number, phrase in phrases)
    print(f"{found} of 500 phrases are on the page where pdftotext has them; there are {len(pages)} pages.\n")

    sheet = data_file("orders.xlsx", lambda path: output(python, "-c", SHEET, path))
    print("| Load | Aleph | Peer | Ratio | Heap |\n|---|--:|--:|--:|--:|")
    for path in (pdf, sheet):
        (ours, heap, reply), (theirs, text) = load(path), markitdown(path)
        if path == sheet and not ("100,001 lines" in reply and text.count("| A0") == 100_000):
            sys.exit(f"rows are missing: {reply}")
        print(f"| {path.name} | {ours:.2f} s | markitdown {theirs:.2f} s | {theirs / ours:.1f}x | {heap} MB |")
    log = log_of(1000)
    packed = data_file(
        "service.log.gz", lambda path: subprocess.run(["gzip", "-c", log], stdout=path.open("wb"), check=True)
    )
    theirs, _ = median(lambda: subprocess.run(["gzip", "-dc", packed], stdout=subprocess.DEVNULL, check=True), 3)
    ours, heap, reply = load(packed)
    if f"{int(output('wc', '-l', log).split()[0]):,} lines" not in reply:
        sys.exit(f"lines are missing: {reply}")
    print(f"| 1 GB log in gzip | {ours:.2f} s | gzip -dc {theirs:.2f} s | {theirs / ours:.1f}x | {heap} MB |")


if __name__ == "__main__":
    main()
