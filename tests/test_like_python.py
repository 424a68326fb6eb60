"""Every fast path against plain Python, on any Unicode and across block edges."""

import collections
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aleph.repl import helpers
from support.strategies import edge_texts, patterns, small_texts

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
texts = st.one_of(*[small_texts] * 4, edge_texts())
EVERY_CHAR = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF and code != 10]
LINEAR = [r"\bb\w*", r"(?i)[ké]", r"^$", r"(?m)^a|\S$", r"(\w)(\s+)", r"\s+", r"(?<=a)b", r"[^=]+", r"(a|b)+"]


def lines_of(text):
    return text.removesuffix("\n").split("\n") if text else []


def compiled(pattern):
    try:
        return re.compile(pattern)
    except re.error:
        return None


def check_patterns(text, regex):
    lines = lines_of(text)
    hits = [number for number, line in enumerate(lines) if regex.search(line)]
    assert helpers.grep(text, regex) == [lines[number] for number in hits]
    assert helpers.grep_v(text, regex) == [line for line in lines if not regex.search(line)]
    found = helpers.search(text, regex, context_lines=1, max_results=3)
    assert found.total == helpers.grep_c(text, regex) == len(hits)
    assert found == [
        {"match": lines[n], "line_num": n, "context": "\n".join(lines[max(n - 1, 0) : n + 2])} for n in hits[:3]
    ]

    first = regex.search(text)
    assert helpers.find_all(text, regex) == regex.findall(text)
    assert helpers.count_matches(text, regex) == len(regex.findall(text))
    assert helpers.first_match(text, regex) == (first and first[0])
    assert helpers.before(text, regex) == (text[: first.start()] if first else text)
    assert helpers.after(text, regex) == (text[first.end() :] if first else "")
    assert helpers.split_by(text, regex) == regex.split(text)
    assert helpers.replace_all(text, regex, "é$1") == regex.sub("é$1", text)
    assert helpers.extractors.extract(text, regex.pattern, flags=0) == [
        {"value": match[0], "line_num": number, "start": match.start(), "end": match.end()}
        for number, line in enumerate(lines)
        for match in regex.finditer(line)
    ]
    if not regex.groups:
        for column in (0, 1, -2):
            fields = (regex.split(line) for line in lines)
            assert helpers.columns(text, column, regex) == [
                row[column] for row in fields if -len(row) <= column < len(row)
            ]


@settings(max_examples=settings().max_examples * 10)
@given(small_texts, patterns.map(compiled).filter(bool))
def test_generated_patterns(text, regex):
    check_patterns(text, regex)


@given(edge_texts(), st.sampled_from(LINEAR))
def test_patterns_across_edges(text, pattern):
    check_patterns(text, re.compile(pattern))


@pytest.mark.parametrize("pattern", [r"\w", r"\d", r"\s", r"(?i)[^a-z]", r"(?ai)[k-s]", r"(?i)[\u0100-\u0380]", r"\b."])
def test_classes_on_every_character(pattern):
    assert helpers.grep("\n".join(EVERY_CHAR), pattern) == list(filter(re.compile(pattern).search, EVERY_CHAR))


def test_case_folding_on_every_cased_character():
    cased = [char for char in EVERY_CHAR if char.lower() != char or char.upper() != char]
    text = "\n".join(cased)
    for char in cased:
        for pattern in (f"(?i){char}", f"(?i)[{char}0]"):
            assert helpers.grep(text, pattern) == re.findall(pattern, text), ascii(pattern)


@given(texts, st.integers(-50, 50), st.none() | st.integers(-50, 50), st.sampled_from([0, 256 << 10]))
def test_slices(text, start, end, shift):
    lines, indexed = lines_of(text), helpers._text.as_text(text)
    assert helpers.peek(indexed, start + shift, end and end + shift) == text[start + shift : end and end + shift]
    assert helpers.lines(text, start, end) == "\n".join(lines[start:end])
    assert helpers.head(text, abs(start)) == "\n".join(lines[: abs(start)])
    assert helpers.tail(text, abs(start)) == "\n".join(lines[max(len(lines) - abs(start), 0) :])
    numbered = [f"{number}:{line}" for number, line in enumerate(lines)]
    assert helpers.show(text, abs(start), abs(start) + 2) == "\n".join(numbered[abs(start) : abs(start) + 3])


@given(texts, st.integers(1, 12), st.integers(0, 11))
def test_chunks(text, size, overlap):
    size, overlap = size + len(text) // 3, overlap % size
    expected = []
    for start in range(0, len(text), size - overlap):
        expected.append(text[start : start + size])
        if start + size >= len(text):
            break
    assert helpers.chunk(text, size, overlap) == helpers.chunk(helpers._text.as_text(text), size, overlap) == expected

    expected, number = [], 0
    for number, line in enumerate(re.findall(r"[^\n]*\n|[^\n]+", text)):
        if not expected or len(expected[-1][1]) + len(line) > size:
            expected.append([number, ""])
        expected[-1][1] += line
    assert [[chunk.line, chunk] for chunk in helpers.chunk_lines(text, size)] == expected


@given(texts)
def test_line_helpers(text):
    lines = lines_of(text)
    assert helpers.line_count(text) == len(lines)
    assert helpers.uniq(text) == [line for n, line in enumerate(lines) if n == 0 or line != lines[n - 1]]
    assert helpers.strip_lines(text) == [line.strip() for line in lines]
    assert helpers.non_blank_lines(text) == [line for line in lines if line.strip()]
    assert helpers.blank_lines(text) == [n for n, line in enumerate(lines) if not line.strip()]
    assert helpers.indent_text(text, "> ") == "\n".join(f"> {line}" for line in lines)
    assert helpers.normalize_whitespace(text) == "\n".join(" ".join(line.split()) for line in lines)
    width = len(str(7 + len(lines)))
    assert helpers.number_lines(text, 7) == "\n".join(f"{n:>{width}}: {line}" for n, line in enumerate(lines, 7))

    def first_number(line):
        return float(found[0]) if (found := re.search(r"-?[0-9]+\.?[0-9]*", line)) else 0

    for reverse in (False, True):
        assert helpers.sort_lines(text, reverse) == sorted(lines, reverse=reverse)
        assert helpers.sort_lines(text, reverse, True) == sorted(lines, key=first_number, reverse=reverse)


@given(texts)
def test_word_helpers(text):
    words = re.findall(r"\w+", text)
    lowered = [word.lower() for word in words]
    assert helpers.word_count(text) == len(text.split())
    assert helpers.char_count(text, False) == len(re.sub("[ \t\n]", "", text))
    assert helpers.sentence_count(text) == sum(1 for part in re.split("[.!?]+", text) if part.strip())
    assert helpers.paragraph_count(text) == sum(1 for part in re.split(r"\n\s*\n", text) if part.strip())
    assert helpers.remove_punctuation(text) == re.sub(r"[^\w\s]+", "", text)
    assert helpers.unique_words(text) == list(dict.fromkeys(lowered))
    assert helpers.word_frequency(text, 3, False) == collections.Counter(words).most_common(3)
    assert helpers.ngrams(text, 2, None) == collections.Counter(zip(lowered, lowered[1:], strict=False)).most_common()


def test_the_tools_agree_too(serve):
    server = serve("--max-output", 10**7)

    @given(texts, st.sampled_from(LINEAR), st.integers(1, 70), st.integers(-40, 40))
    def check(text, pattern, line, offset):
        server.load(text)
        lines = lines_of(text)
        hits = [number for number, content in enumerate(lines, 1) if re.search(pattern, content)]
        found = server.json("search_context", pattern=pattern, max_results=5)
        assert (found["total"], [match["line"] for match in found["matches"]]) == (len(hits), hits[:5])
        if line <= len(lines):
            assert server.call("peek_context", unit="lines", start=line, end=line) == f"{line}:{lines[line - 1]}"
        start = offset + (256 << 10 if len(text) > 1000 else 0)
        if text[start : start + 9]:
            assert server.call("peek_context", start=start, end=start + 9) == text[start : start + 9]

    check()
