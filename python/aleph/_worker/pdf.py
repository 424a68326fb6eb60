"""A PDF's text, page by page, with its outline."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from aleph._worker.guard import RefusedError
from aleph._worker.pdf_hyphens import join_split_words
from aleph._worker.pdf_layout import Layout

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\xa0": " ", "\r": "\n"})
_STAMP_CHARS = 100
"""A scan may carry this much as text, such as a page number."""
_LISTED_SCANS = 20
_PICTURE_DEPTH = 3
_OUTLINE_DEPTH = 3
_UTF16_TERMINATOR = b"\0\0"


def read(descriptor: int, write: Callable[[str], None]) -> dict[str, Any]:
    """Write the text, and return its layout and the notes about it."""
    with open(descriptor, "rb", closefd=False) as file:
        try:
            with pdfium.PdfDocument(file) as document:
                return _read(document, write)
        except pdfium.PdfiumError as error:
            raise _refusal(error) from None


def _refusal(error: Any) -> RefusedError:
    if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
        return RefusedError("This PDF is encrypted.\nSave a copy without the password, and load that.")
    return RefusedError(f"The PDF is truncated or damaged ({str(error).rstrip('.')}).\nGet a fresh copy.")


def _read(document: Any, write: Callable[[str], None]) -> dict[str, Any]:
    texts = []
    scanned = []
    for number, page in enumerate(document, 1):
        text = Layout(page.get_textpage()).text().translate(_LIGATURES)
        if _is_a_scan(page, text):
            scanned.append(number)
        texts.append("\n".join([text, *_annotations(page)]).strip("\n") + "\n")
        page.close()
    if not any(text.strip() for text in texts):
        raise RefusedError("This PDF has no text layer: it is scanned, or empty.\nRun OCR on it first.")
    pages = _write_pages(texts, write)
    notes = [_scan_note(scanned)] if scanned else []
    return {"layout": {"pages": pages, "headings": _outline(document, pages)}, "notes": notes}


def _write_pages(texts: list[str], write: Callable[[str], None]) -> list[dict[str, Any]]:
    """Return the lines that each page took."""
    pages = []
    start = 0
    for number, text in enumerate(join_split_words(texts), 1):
        write(text)
        end = start + text.count("\n")
        pages.append({"kind": "page", "number": number, "lines": {"start": start, "end": end}})
        start = end
    return pages


def _is_a_scan(page: Any, text: str) -> bool:
    if not text.strip():
        return bool(raw.FPDFPage_CountObjects(page) > 0)
    if len(text) > _STAMP_CHARS:
        return False
    half_the_page = page.get_width() * page.get_height() / 2
    pictures = page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], max_depth=_PICTURE_DEPTH)
    return any(_area(picture) > half_the_page for picture in pictures)


def _area(picture: Any) -> float:
    left, bottom, right, top = picture.get_bounds()
    return float((right - left) * (top - bottom))


def _scan_note(page_numbers: list[int]) -> str:
    listed = ", ".join(map(str, page_numbers[:_LISTED_SCANS]))
    if len(page_numbers) > _LISTED_SCANS:
        listed += f" and {len(page_numbers) - _LISTED_SCANS} more"
    return f"These pages have little or no text layer, and may be scans that need OCR: {listed}."


def _annotations(page: Any) -> Iterator[str]:
    """Notes, and what was typed into a form. Neither is part of the page's own text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        line = _annotation_line(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if line is not None:
            yield line


def _annotation_line(annotation: Any) -> str | None:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
        return None
    if kind == raw.FPDF_ANNOT_WIDGET:
        # The buttons of a radio group have only their state.
        value = _field(annotation, b"V") or _field(annotation, b"AS")
        default_name = "chosen"
    else:
        value = _field(annotation, b"Contents")
        default_name = "note"
    name = _field(annotation, b"T")
    is_unchosen_button = not name and value == "Off"
    if not value or is_unchosen_button:
        return None
    return f"[{name or default_name}: {value}]"


def _field(annotation: Any, key: bytes) -> str:
    size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAnnot_GetStringValue(annotation, key, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    value = buffer.raw.removesuffix(_UTF16_TERMINATOR).decode("utf-16-le", "replace")
    return " ".join(value.split())


def _outline(document: Any, pages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    headings = []
    for bookmark in document.get_toc(max_depth=_OUTLINE_DEPTH):
        destination = bookmark.get_dest()
        index = None if destination is None else destination.get_index()
        if index is not None and index < len(pages):
            title = " ".join(bookmark.get_title().split())
            headings.append({"line": pages[index]["lines"]["start"], "level": bookmark.level + 1, "title": title})
    return sorted(headings, key=lambda heading: heading["line"])
