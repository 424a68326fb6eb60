"""Every match in source code, in the same form. These go by each line's look; nothing is parsed."""

import re

from aleph.repl.helpers._text import takes_string
from aleph.repl.helpers.extractors import ExtractedMatch, extract

__all__ = [
    "extract_functions",
    "extract_classes",
    "extract_imports",
    "extract_comments",
    "extract_routes",
    "extract_strings",
    "extract_todos",
]

_NAME = r"[\w\x80-\U0010ffff]+"
_QUOTED = r"""["'][^"']+["']"""
_OPEN_QUOTE = r"""["'][^"']*"""
_VERBS = "get|post|put|patch|delete|head|options"
_BLOCK_COMMENT = r"/\*.*?\*/"

_FUNCTIONS = {
    "python": rf"\b(?:async\s+)?def\s+{_NAME}\s*(?:\[[^(]*\])?\(",
    "javascript": rf"\b(?:async\s+)?function\*?\s+{_NAME}\s*\("
    rf"|\b(?:const|let|var)\s+{_NAME}\s*=\s*(?:async\s*)?(?:\([^)]*\)|\w+)\s*=>",
    "go": rf"\bfunc\s+(?:\([^)]*\)\s*)?{_NAME}\s*(?:\[[^(]*\])?\(",
    "rust": rf"\b(?:pub\s+)?(?:async\s+)?fn\s+{_NAME}",
    "java": rf"\b(?:(?:public|protected|private|static|final|abstract|synchronized)\s+)+[\w<>\[\],.? ]+\s{_NAME}\s*\("
    rf"|\b(?:void|boolean|int|long|double|float|char|byte|[A-Z][\w<>\[\]]*)\s+{_NAME}\(",
}
_CLASSES = {
    "python": rf"\bclass\s+{_NAME}",
    "go": rf"\btype\s+{_NAME}\s+struct\b",
    "rust": rf"\b(?:pub\s+)?struct\s+{_NAME}",
    "java": rf"\b(?:(?:public|protected|private|abstract|final)\s+)*class\s+{_NAME}",
}
_IMPORTED = r"(?:[\w.]+(?:\s+as\s+\w+)?|\*)"
_IMPORTS = {
    "python": rf"\bfrom\s+[\w.]+\s+import\b\s*\(?(?:{_IMPORTED}(?:\s*,\s*{_IMPORTED})*)?"
    rf"|\bimport\s+{_IMPORTED}(?:\s*,\s*{_IMPORTED})*",
    "javascript": rf"\bimport\s+(?:[^;\"']*\sfrom\s+)?{_QUOTED}|\brequire\s*\(\s*{_QUOTED}\s*\)",
    "go": r'\bimport\s+(?:\(|(?:[\w.]+\s+)?"[^"]+")',
    "rust": r"\buse\s+\w+(?:::(?:\w+|\*|\{[^;]*\}?))*",
    "java": r"\bimport\s+(?:static\s+)?[\w.]+\*?;?",
}
_COMMENTS = {
    "python": "#.*",
    **dict.fromkeys(["javascript", "go", "rust", "java", "c"], f"//.*|{_BLOCK_COMMENT}"),
    "html": "<!--.*?-->",
    "css": _BLOCK_COMMENT,
}
_ROUTES = {
    "python": rf"@\w+\.(?:route|{_VERBS})\s*\(\s*{_OPEN_QUOTE}",
    "django": rf"\b(?:re_path|path|url)\s*\(\s*r?{_OPEN_QUOTE}",
    "javascript": rf"\b(?:app|router)\.(?:all|use|{_VERBS})\s*\(\s*{_OPEN_QUOTE}",
    "ruby": rf"\b(?:{_VERBS})\s+{_OPEN_QUOTE}",
}
_OTHER_NAMES = {"js": "javascript", "ts": "javascript", "typescript": "javascript", "golang": "go", "rs": "rust"}


def _language(lang: str) -> str:
    if not re.fullmatch(r"[\w+#]{0,20}", lang):
        raise ValueError("lang is the name of a language; the extractors read the context")
    return _OTHER_NAMES.get(lang.lower(), lang.lower())


def _extract(ctx: object, forms: dict[str, str], lang: str) -> list[ExtractedMatch]:
    return extract(ctx, forms.get(_language(lang), forms["python"]))


@takes_string
def extract_functions(ctx: object, lang: str = "python") -> list[ExtractedMatch]:
    """Such as `def name(`. For python, javascript, go, rust or java."""
    return _extract(ctx, _FUNCTIONS, lang)


@takes_string
def extract_classes(ctx: object, lang: str = "python") -> list[ExtractedMatch]:
    """Such as `class Name`; in go and rust, structs."""
    return _extract(ctx, _CLASSES, lang)


@takes_string
def extract_imports(ctx: object, lang: str = "python") -> list[ExtractedMatch]:
    """Import statements, as far as their first line goes."""
    return _extract(ctx, _IMPORTS, lang)


@takes_string
def extract_comments(ctx: object, lang: str = "python") -> list[ExtractedMatch]:
    """Comments that lie within one line. Also for c, html and css."""
    return _extract(ctx, _COMMENTS, lang)


@takes_string
def extract_routes(ctx: object, lang: str = "auto") -> list[ExtractedMatch]:
    """Web routes, up to the end of their path. For python, django, javascript or ruby; else all four."""
    language = _language(lang)
    if language in _ROUTES:
        return extract(ctx, _ROUTES[language])
    return extract(ctx, *_ROUTES.values())


def extract_strings(ctx: object) -> list[ExtractedMatch]:
    """Text in double, single or back quotes, with the quotes."""
    forms = [rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "\"'`"]
    return extract(ctx, *forms)


def extract_todos(ctx: object) -> list[ExtractedMatch]:
    """From TODO, FIXME, HACK, XXX, BUG or NOTE, in any case, to the end of the line."""
    return extract(ctx, r"\b(?:todo|fixme|hack|xxx|bug|note)[:\s].*", flags=re.ASCII | re.IGNORECASE)
