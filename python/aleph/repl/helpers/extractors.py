"""Every match in the context, as [{value, line_num, start, end}]. start and end are columns."""

import re
from typing import NotRequired, TypedDict

from aleph.repl.helpers._text import as_text, takes_string

__all__ = [
    "extract_numbers",
    "extract_money",
    "extract_percentages",
    "extract_dates",
    "extract_times",
    "extract_timestamps",
    "extract_emails",
    "extract_urls",
    "extract_ips",
    "extract_phones",
    "extract_hex",
    "extract_uuids",
    "extract_hashes",
    "extract_paths",
    "extract_env_vars",
    "extract_versions",
    "extract_log_levels",
    "extract_exceptions",
    "extract_json_objects",
]

_AMOUNT = r"\d+(?:,\d+)*(?:\.\d+)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CLOCK = r"\d\d:\d\d:\d\d"
_CAUSE = "Caused by: "
_HEX = r"[0-9a-fA-F]"


class ExtractedMatch(TypedDict):
    value: str
    line_num: int
    start: int
    end: int
    path: NotRequired[str]
    page: NotRequired[int | str]


def extract(
    ctx: object, *forms: str, flags: int = re.ASCII, lead: str = "", line_filter: str = ""
) -> list[ExtractedMatch]:
    """The matches of any of the forms, which avoid lookarounds so that the core can run them.

    With `re.ASCII`, an address that directly follows a Chinese word still starts at a `\\b`.
    A match that begins with `lead` is reported without it. `line_filter` is a quicker pattern
    that finds every line with a match, for forms that do not start with fixed text.
    """
    text = as_text(ctx)
    pattern = re.compile("|".join(forms), flags)
    compiled_filter = re.compile(line_filter, flags) if line_filter else None
    return text.extract(pattern, lead, compiled_filter)


def extract_numbers(ctx: object, include_negative: bool = True, include_decimals: bool = True) -> list[ExtractedMatch]:
    """Runs of digits, with their minus sign and fraction. A comma splits a number."""
    sign = "-?" if include_negative else ""
    fraction = r"(?:\.\d+)?" if include_decimals else ""
    return extract(ctx, rf"{sign}\d+{fraction}")


@takes_string
def extract_money(ctx: object, currencies: str = "[$€£¥₹]") -> list[ExtractedMatch]:
    """Amounts with a currency, which is a regex, before or after them."""
    return extract(ctx, rf"(?:{currencies})\s*{_AMOUNT}", rf"{_AMOUNT}\s*(?:{currencies})")


def extract_percentages(ctx: object) -> list[ExtractedMatch]:
    """Such as `-12.5%` and `7 %`."""
    return extract(ctx, r"-?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)\s*%")


def extract_dates(ctx: object) -> list[ExtractedMatch]:
    """Such as `2024-03-01`, `3/1/24`, `3-1-2024`, `Mar 1, 2024` and `1 March 2024`."""
    numeric = r"\d{4}-\d\d-\d\d|\d{4}/\d\d/\d\d|\b\d\d?/\d\d?/\d{2,4}\b|\b\d\d?-\d\d?-\d{2,4}\b"
    worded = rf"\b{_MONTH}\.?\s+\d\d?,?\s+\d{{4}}\b|\b\d\d?\s+{_MONTH}\.?\s+\d{{4}}\b"
    access_log = rf"\b\d\d/{_MONTH}/\d{{4}}\b"
    return extract(ctx, numeric, worded, access_log, flags=re.ASCII | re.IGNORECASE)


def extract_times(ctx: object) -> list[ExtractedMatch]:
    """`H:MM`, with seconds and am or pm if they follow."""
    am_pm = r"\s*[aApP][mM]\b"
    return extract(ctx, rf"(?:\b|T)\d\d?:[0-5]\d(?::[0-6]\d(?:{am_pm})?|{am_pm}|\b)", lead="T")


def extract_timestamps(ctx: object) -> list[ExtractedMatch]:
    """A date with its time: ISO 8601, `2024/03/01 10:20:30`, and the forms of syslog and access logs."""
    iso = rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    access_log = rf"\b\d\d/(?i:{_MONTH})/\d{{4}}:{_CLOCK}(?: [+-]\d{{4}})?"
    slashed = rf"\d{{4}}/\d\d/\d\d {_CLOCK}"
    syslog = rf"\b(?i:{_MONTH})\s+\d\d?\s+{_CLOCK}"
    return extract(ctx, iso, access_log, slashed, syslog)


def extract_emails(ctx: object) -> list[ExtractedMatch]:
    """Email addresses."""
    return extract(ctx, r"[\w.%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}")


def extract_urls(ctx: object) -> list[ExtractedMatch]:
    """From `http://`, `https://`, `ftp://` or `www.` to white space, a quote or an angle bracket."""
    return extract(ctx, r"""(?:https?://|ftp://|www\.)[^\s<>"']+""", flags=0)


def extract_ips(ctx: object, include_ipv6: bool = False) -> list[ExtractedMatch]:
    """Dotted quads, with their range unchecked, and IPv6 addresses on request."""
    v4 = r"\b\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}\b"
    if not include_ipv6:
        return extract(ctx, v4)
    group = _HEX + "{1,4}"
    groups = f"{group}(?::{group}){{0,6}}"
    full_v6 = rf"\b{group}(?::{group}){{7}}\b"
    mapped_v4 = rf"::[fF]{{4}}:{v4}"
    shortened_v6 = rf"(?:\b{groups})?::{groups}\b"
    return extract(ctx, v4, full_v6, mapped_v4, shortened_v6)


def extract_phones(ctx: object) -> list[ExtractedMatch]:
    """Numbers of 3, 3 and 4 digits, with a country code, brackets and separators or without."""
    return extract(ctx, r"(?:\+\d{1,3}[-. ]?\(?\d{3}\)?|\(\d{3}\)|\b\d{3})[-. ]?\d{3}[-. ]?\d{4}\b")


def extract_hex(ctx: object) -> list[ExtractedMatch]:
    """Numbers such as `0x1F`, and colours such as `#fff`."""
    return extract(ctx, rf"\b0[xX]{_HEX}+", rf"#{_HEX}{{3,8}}\b")


def extract_uuids(ctx: object) -> list[ExtractedMatch]:
    """UUIDs in their 8-4-4-4-12 form."""
    return extract(ctx, "-".join(f"{_HEX}{{{length}}}" for length in (8, 4, 4, 4, 12)))


def extract_hashes(ctx: object) -> list[ExtractedMatch]:
    """Whole words of 32, 40 or 64 hex digits."""
    return extract(ctx, rf"\b{_HEX}{{32}}(?:{_HEX}{{8}}|{_HEX}{{32}})?\b")


def extract_paths(ctx: object) -> list[ExtractedMatch]:
    """Paths that start with `/`, `./`, `../` or a drive letter. The tail of a URL counts too."""
    rest = r"""[^\s:*?"'<>|]"""
    return extract(ctx, rf"\.{{0,2}}/[^\s:*?\"'<>|/]{rest}*", rf"[A-Za-z]:\\{rest}+", flags=0)


def extract_env_vars(ctx: object) -> list[ExtractedMatch]:
    """`$NAME`, `${NAME}` and `%NAME%`."""
    name = r"[A-Za-z_]\w*"
    return extract(ctx, rf"\$\{{{name}\}}", rf"\${name}", f"%{name}%")


def extract_versions(ctx: object) -> list[ExtractedMatch]:
    """Such as `v1.2` and `1.2.3-rc.1+build5`."""
    label = r"[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)*"
    return extract(ctx, rf"v?\d+\.\d+(?:\.\d+)?(?:-{label})?(?:\+{label})?")


def extract_log_levels(ctx: object) -> list[ExtractedMatch]:
    """The words FATAL, ERROR, WARN, WARNING, INFO, DEBUG and TRACE, in any case."""
    return extract(ctx, r"\b(?:fatal|error|warn(?:ing)?|info|debug|trace)\b", flags=re.ASCII | re.IGNORECASE)


def extract_exceptions(ctx: object) -> list[ExtractedMatch]:
    """From an exception's whole name, or `Traceback`, to the line's end; and Java and Python frames."""
    qualifier = r"(?:\w+(?:[.$]|::))"
    by_name = rf"\b{qualifier}*\w*(?:Exception|Error|Throwable).*"
    by_module = rf"\b{qualifier}*(?:errors?|exceptions?|exc)\.[A-Z]\w*(?::.*|$)"
    # Further along a line, a dotted name before a colon is mostly a logger's.
    by_place = rf"(?:^|{_CAUSE})(?:\w+(?:\.|::))+(?:[A-Z]\w*[a-z0-9]|\w*error|timeout): .*"
    built_in = r"\b(?:KeyboardInterrupt|SystemExit|GeneratorExit|Stop(?:Async)?Iteration)\b.*"
    java_frame = r"\bat [\w.$<>/]+\([^()]*\)"
    python_frame = r'File "[^"]+", line \d+'
    forms = [by_name, by_module, by_place, built_in, "Traceback.*", java_frame, python_frame]

    words = r'Exception|Error|Throwable|Traceback|Interrupt|Exit|Iteration|File "|at .+\(|error|exc|timeout: |::'
    # The regex crate looks for fixed text first, and spells out only a class of up to ten letters.
    signs = rf"{words}|\.[A-I]\w*: |\.[J-R]\w*: |\.[S-Z]\w*: "
    return extract(ctx, *forms, lead=_CAUSE, line_filter=signs)


def extract_json_objects(ctx: object) -> list[ExtractedMatch]:
    """Groups in braces within one line, with at most one level inside. They are not parsed."""
    return extract(ctx, r"\{(?:[^{}]|\{[^{}]*\})*\}")
