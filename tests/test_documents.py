"""Documents. The samples were written by LibreOffice, openpyxl, python-pptx and DuckDB."""

import gzip
import io
import json
import random
import re
import shutil
import zipfile
from pathlib import Path

import pypdfium2
import pytest
from hypothesis import settings

SAMPLES = Path(__file__).parent / "samples"
ORDERS = 'id,day,note,sum\n007,2026-03-01,"a, ""b""\nc",0.3\n008,2026-03-02T14:30:00,,{}\n\n,late,09:05:00\n'
TEXTS = {
    "report.docx": "Confidential\nStock\nQty\t10\t250\nPrices rose & fell[^1]\nbolt\t\t7\ntotal\t\t8\n\nTerms\n"
    "1. Pay on time\n2. Return pallets\n(a) within a week\n[^1]: Except in Zürich.\nDepot report\n",
    "slides.pptx": "First\nSales rose\nx\t\tz\nNotes: Pause here\nSecond\nMargins fell\n",
    "orders.xlsx": ORDERS.format("TRUE"),
    "orders.xls": ORDERS.format("TRUE"),
    "orders.ods": ORDERS.format("1"),
    "rows.parquet": 'id,day,note,l,s,n,t\n007,2026-03-01,"a,""b","[1,2]","{""k"":1}",,2026-03-01T10:00:00\n',
}
PAGE = """<title>Rules</title><style>p {}</style><script>secret()</script><h1>Care</h1>
<p>Do <b>not</b>
delete&nbsp;10<sup>6</sup> files<br>at once</p><pre>a\tb\n  c</pre><ol start=3><li><p>third</p><li>fourth</ol>
<table><tr><td rowspan=2>a<td><td>c<tr><td colspan=2>wide</table><img alt="a map">"""
NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": ["# Title\n", "words"]},
        {"cell_type": "code", "source": "1/0", "outputs": [{"traceback": ["\x1b[31mZeroDivisionError\x1b[0m"]}]},
        {"cell_type": "code", "source": "x", "outputs": [{"data": {"image/png": "AAAA", "text/plain": ["7"]}}]},
    ]
}


@pytest.fixture(autouse=True)
def samples(workspace):
    shutil.copytree(SAMPLES, workspace, dirs_exist_ok=True)
    (workspace / "page.html").write_text(PAGE)
    (workspace / "notes.ipynb").write_text(json.dumps(NOTEBOOK))


def text_of(server, path, **options):
    server.call("load_file", path=path, **options)
    return server.call("get_variable", name="ctx")


@pytest.mark.parametrize("name", TEXTS)
def test_a_document_is_read_faithfully(server, workspace, name):
    assert text_of(server, name) == TEXTS[name]
    (workspace / "download").write_bytes(gzip.compress((workspace / name).read_bytes()))
    assert text_of(server, "download") == TEXTS[name]


def test_html_and_notebooks_read_as_they_look(server, workspace):
    seen = "Rules\nCare\nDo not delete 10^6 files\nat once\na\tb\n  c\n3. third\n4. fourth\na\t\tc\n\twide\t\na map\n"
    assert text_of(server, "page.html") == seen
    assert text_of(server, "page.html", format="text") == PAGE
    (workspace / "page.html").write_text(PAGE, encoding="utf-16", newline="\r\n")
    assert text_of(server, "page.html") == seen
    assert text_of(server, "notes.ipynb") == "# Title\nwords\n1/0\n[output]\nZeroDivisionError\nx\n[output]\n7\n"
    assert "bolt\t\t7\n" in text_of(server, "report.epub")
    assert "secret" in server.call("rg_search", pattern="secret", paths="page.html")


def test_pages_are_places(server):
    assert "in 2 pages" in server.call("load_file", path="report.pdf")
    assert server.call("search_context", pattern="pallets", context_lines=0).endswith("Return pallets [page 2]")
    assert server.json("search_context", pattern="Zürich")["matches"][0]["page"] == 1
    assert server.call("peek_context", page=2).startswith("[page 2]\n9:Confidential\n10:Terms\n")
    assert "1 to 2" in server.fail("peek_context", page=3)
    assert "line 12, page 2" in server.call("finalize", answer="a", citations=["Return pallets"])
    assert server.run("pages(), search('Terms')[0]['page'], 'Qty' in page_text(1)") == "([1, 2], 2, True)"


def test_each_sheet_is_a_table_of_its_own(server):
    server.call("load_file", path="orders.xlsx")
    assert server.call("peek_context", page="q2 notes") == "[sheet Q2 notes]\n5:\n6:,late,09:05:00"
    chunks = server.run("[(c.page, c.line, c[:6]) for c in chunk_lines(20)]")
    assert chunks == "[('Orders', 1, 'id,day'), ('Orders', 4, 'id,day'), ('Q2 notes', 5, '\\n,late')]"
    assert "without a result" in server.call("load_file", path="uncomputed.xlsx")
    assert server.run("grep_c('=0.1[+]0.2')") == "1"


def test_documents_in_a_folder_and_in_an_archive(server, workspace):
    shutil.make_archive(workspace / "bundle", "gztar", SAMPLES)
    for path, prefix in [("*.[px]*", ""), ("bundle.tar.gz", ""), ("*.gz", "bundle.tar.gz/")]:
        assert f"Could not read: {prefix}locked.pdf (This PDF is encrypted)." in server.call("load_file", path=path)
        found = server.json("search_context", pattern="Margins|pallets", path="*.p*")["matches"]
        assert [(hit["path"], hit["line"], hit["page"]) for hit in found] == [
            (f"{prefix}report.pdf", 12, 2),
            (f"{prefix}slides.pptx", 6, 2),
        ]
        assert server.call("peek_context", path="slides.pptx", page=2) == "[slide 2]\n5:Second\n6:Margins fell"


def test_what_cannot_be_read_says_why(server, workspace):
    scanned = pypdfium2.PdfDocument.new()
    page, picture = scanned.new_page(100, 100), pypdfium2.PdfImage.new(scanned)
    picture.set_bitmap(pypdfium2.PdfBitmap.new_native(4, 4, pypdfium2.raw.FPDFBitmap_BGR))
    page.insert_obj(picture)
    page.gen_content()
    scanned.save(workspace / "scan.pdf")
    scanned.import_pages(pypdfium2.PdfDocument(workspace / "report.pdf"))
    scanned.save(workspace / "mixed.pdf")
    header = (workspace / "orders.xls").read_bytes()[:512]
    (workspace / "locked.docx").write_bytes(header + "EncryptedPackage\0".encode("utf-16le"))
    (workspace / "photo").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    causes = {"scan.pdf": "no text layer", "locked.pdf": "encrypted", "locked.docx": "encrypted", "photo": "image"}
    for name in ("report.pdf", "report.docx", "orders.xls", "rows.parquet", "notes.ipynb"):
        whole = (workspace / name).read_bytes()
        (workspace / f"cut-{name}").write_bytes(whole[: len(whole) // 2])
        causes[f"cut-{name}"] = "damaged"
    server.load("earlier")
    for name, cause in causes.items():
        assert cause in server.fail("load_file", path=name), name
    assert server.run("ctx") == "'earlier'"
    assert "may be scans that need OCR: 1." in server.call("load_file", path="mixed.pdf")


def test_a_parser_is_stopped_at_its_limits(serve, workspace):
    (workspace / "deep.html").write_text("<html>" + "<div>" * 400_000)
    (workspace / "wide.html").write_text("<html>" + "<b>x</b>" * 5_000_000)
    server = serve("--enable-actions", "--extract-timeout", 1, "--max-memory", "150MB")
    assert "--extract-timeout" in server.fail("load_file", path="deep.html")
    assert "Raise --" in server.fail("load_file", path="wide.html")
    assert text_of(server, "slides.pptx") == TEXTS["slides.pptx"]


def mutated(data, rng):
    """Inside a zip, one part is changed, since a change to the zip itself only breaks a checksum."""
    if data.startswith(b"PK") and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
            chosen = rng.choice([name for name in old.namelist() if "Layout" not in name and old.read(name)])
            for name in old.namelist():
                new.writestr(name, mutated(old.read(name), rng) if name == chosen else old.read(name))
        return out.getvalue()
    changed = bytearray(data[: rng.choice([len(data), len(data), rng.randrange(len(data)) + 1])])
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(len(changed))
        changed[at : at + 1] = rng.choice([bytes([rng.randrange(256)]), b"\xff", b"9", b"99999999999"])
    return bytes(changed)


@pytest.mark.parametrize("name", [*TEXTS, "report.pdf", "report.epub", "page.html", "notes.ipynb", "a.tar.xz", "a.tar"])
def test_a_damaged_file_gives_text_or_a_clear_error(serve, workspace, name):
    if name.startswith("a."):
        shutil.make_archive(workspace / "a", "tar" if name == "a.tar" else "xztar", workspace, "page.html")
    server, rng, whole = serve("--enable-actions", "--extract-timeout", 5), random.Random(name), Path(name).read_bytes()
    for _ in range(settings().max_examples // 6):
        Path(name).write_bytes(mutated(whole, rng))
        reply = server.result("load_file", path=name).content[0].text
        assert reply.startswith(("Context loaded", "Error: Th", "Error: Reading")), reply
    Path(name).write_bytes(whole)
    server.call("load_file", path=name)


def test_a_pdf_keeps_columns_and_powers(server, workspace):
    runs = [(50, 700, 10, "Item"), (150, 700, 10, "Debit"), (250, 700, 10, "Credit"), (50, 685, 10, "Sale")]
    runs += [(250, 685, 10, "500"), (50, 650, 10, "About 10"), (90.5, 654, 6, "6")]
    drawing = "".join(f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n" for x, y, size, text in runs)
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>"]
    objects += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}/Contents 4 0 R>>"]
    objects += [f"<</Length {len(drawing)}>>stream\n{drawing}endstream"]
    body = "".join(f"{number} 0 obj{each}\nendobj\n" for number, each in enumerate(objects, 1))
    (workspace / "a.pdf").write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF")
    assert text_of(server, "a.pdf") == "Item\tDebit\tCredit\nSale\t\t500\nAbout 10^6\n"


def test_word_keeps_the_meaning_of_symbols_and_equations(server, workspace):
    added = (
        '<w:p><w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>'
        '<w:r><w:t>\xa0in\xadvoice </w:t><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
        "<w:r><w:rPr><w:strike/></w:rPr><w:t>100</w:t></w:r><f><num><w:t>a+b</w:t></num><den><w:t>2</w:t></den></f></w:p>"
    )
    with zipfile.ZipFile(workspace / "report.docx") as old, zipfile.ZipFile(workspace / "a.docx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{added}".encode()))
    assert "\n10^6 invoice µ~~100~~(a+b)/(2)\n" in text_of(server, "a.docx")


def test_charts_and_comments_that_are_not_read_are_named(server, workspace):
    assert "not read" not in server.call("load_file", path="orders.xlsx")
    with zipfile.ZipFile(workspace / "orders.xlsx", "a") as book:
        book.writestr("xl/comments1.xml", "<comments/>")
        book.writestr("xl/charts/chart1.xml", "<chart/>")
    assert "Its charts and comments are not read." in server.call("load_file", path="orders.xlsx")


def test_extensions_and_second_renderings_are_not_content(server, workspace):
    sections = (
        '<p:extLst><p:ext uri="x"><s:sectionLst xmlns:s="urn:sections"><s:section name="All"><s:sldIdLst>'
        '<s:sldId id="256"/></s:sldIdLst></s:section></s:sectionLst></p:ext></p:extLst></p:presentation>'
    )
    alternatives = (
        '<mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        '<mc:Choice Requires="a"/><mc:Choice Requires="a">{0}</mc:Choice><mc:Choice Requires="p">{0}</mc:Choice>'
        "<mc:Fallback>{0}</mc:Fallback></mc:AlternateContent>"
    )
    with zipfile.ZipFile(SAMPLES / "slides.pptx") as deck, zipfile.ZipFile(workspace / "new.pptx", "w") as changed:
        for name in deck.namelist():
            part = deck.read(name)
            if name == "ppt/presentation.xml":
                xml = part.decode().replace("<p:sldId ", '<p:sldId xmlns:x="urn:x" x:id="other" ')
                part = xml.replace("</p:presentation>", sections)
            elif re.fullmatch(r"ppt/\w*[sS]lides/\w+\.xml", name):
                part = re.sub("(?s)<p:sp>.*?</p:sp>", lambda shape: alternatives.format(shape[0]), part.decode())
            changed.writestr(name, part)
    assert "2 slides" in server.call("load_file", path="new.pptx")
    assert text_of(server, "new.pptx") == TEXTS["slides.pptx"]
