"""The helpers that have no one-line equal in plain Python."""

import hashlib
import inspect

import pytest

from aleph.repl import helpers
from aleph.repl.helpers._text import STRING_TAKERS

EXTRACTED = [
    ("numbers", (), "2024-03-01 1,000 -2.5 7.", ["2024", "-03", "-01", "1", "000", "-2.5", "7"]),
    ("numbers", (False, False), "-2.5", ["2", "5"]),
    ("money", (), "$1,340.50, then 20 € or 30", ["$1,340.50", "20 €"]),
    ("percentages", (), "-12.5% 7 % 1,000%", ["-12.5%", "7 %", "1,000%"]),
    (
        "dates",
        (),
        "2024-03-01T10 3/1/24 MAR 1, 2024 1 March 2024",
        ["2024-03-01", "3/1/24", "MAR 1, 2024", "1 March 2024"],
    ),
    ("times", (), "1T10:20:30Z 9:05 pm 8:85 2000:13:55:36 .1:5432", ["10:20:30", "9:05 pm", "13:55:36"]),
    (
        "timestamps",
        (),
        "2024-03-01T10:20:30.1+01:00, Mar  1 10:20:30",
        ["2024-03-01T10:20:30.1+01:00", "Mar  1 10:20:30"],
    ),
    ("emails", (), "to a.b+c@example.co.uk.", ["a.b+c@example.co.uk"]),
    ("urls", (), '<https://example.org/a?b=1> "www.example.org"', ["https://example.org/a?b=1", "www.example.org"]),
    ("ips", (), "地址10.0.0.1:80 999.1.1.1 1.2.3", ["10.0.0.1", "999.1.1.1"]),
    ("ips", (True,), "fe80::1 ::1 10:20:30 std::vector", ["fe80::1", "::1"]),
    ("phones", (), "+1 (555) 010-4567, 555.010.4567 123456789012", ["+1 (555) 010-4567", "555.010.4567"]),
    ("hex", (), "0xFF #fff #12 1920x1080", ["0xFF", "#fff"]),
    ("uuids", (), "id=550e8400-e29b-41d4-a716-446655440000", ["550e8400-e29b-41d4-a716-446655440000"]),
    ("hashes", (), f"{'a' * 40} {'b' * 41} {'c' * 64}", ["a" * 40, "c" * 64]),
    ("paths", (), 'open("/var/é.log") ../a C:\\Users\\x', ["/var/é.log", "../a", "C:\\Users\\x"]),
    ("env_vars", (), "$HOME ${A_1} %PATH% $5", ["$HOME", "${A_1}", "%PATH%"]),
    ("versions", (), "v1.2 1.2.3-rc.1+b5.", ["v1.2", "1.2.3-rc.1+b5"]),
    ("functions", (), "async def größe(a): undef x(", ["async def größe("]),
    ("functions", ("javascript",), "function f(a) {}; const g = (x) => 1", ["function f(", "const g = (x) =>"]),
    ("functions", ("go",), "func (r *T) Run(a)", ["func (r *T) Run("]),
    ("functions", ("rust",), "pub fn run<T>()", ["pub fn run"]),
    ("functions", ("java",), "public static void main(String[] a) { run(a); }", ["public static void main("]),
    ("classes", ("cobol",), "class Bar(Base):", ["class Bar"]),
    ("classes", ("go",), "type T struct {", ["type T struct"]),
    ("imports", (), "import os, re\nfrom a.b import c as d  # x", ["import os, re", "from a.b import c as d"]),
    ("imports", ("javascript",), "import {a} from 'b'; require('c')", ["import {a} from 'b'", "require('c')"]),
    ("comments", ("c",), "a /* b */ c // d", ["/* b */", "// d"]),
    ("routes", (), "@app.get(\"/u\")\nget '/rb'", ['@app.get("/u', "get '/rb"]),
    ("strings", (), r""" "a\"b" 'c' `d` """, [r'"a\"b"', "'c'", "`d`"]),
    ("todos", (), "debug x # fixme: this", ["fixme: this"]),
    ("log_levels", (), "Warning ERRORS info", ["Warning", "info"]),
    ("exceptions", (), 'KeyError: b\n File "a.py", line 3, in f', ["KeyError: b", 'File "a.py", line 3']),
    (
        "exceptions",
        (),
        "Caused by: java.net.ConnectException: refused\nWARN job psycopg2.errors.QueryCanceled: timeout\n"
        "django.http.Http404: gone\nCaused by: a.b.Stuck: x\nsocket.timeout: timed out\nKeyboardInterrupt\n"
        "got Net::ReadError (x)\nINFO org.apache.hadoop.DataNode: started",
        [
            "java.net.ConnectException: refused",
            "psycopg2.errors.QueryCanceled: timeout",
            "django.http.Http404: gone",
            "a.b.Stuck: x",
            "socket.timeout: timed out",
            "KeyboardInterrupt",
            "Net::ReadError (x)",
        ],
    ),
    ("json_objects", (), 'x {"a": {"b": 1}} {}', ['{"a": {"b": 1}}', "{}"]),
]


@pytest.mark.parametrize(("name", "options", "text", "values"), EXTRACTED)
def test_extractors(name, options, text, values):
    assert [found["value"] for found in getattr(helpers, f"extract_{name}")(text, *options)] == values


def test_extractors_return_everything_with_its_place():
    found = helpers.extract_ips("".join(f"é 10.0.{n // 256}.{n % 256}\n" for n in range(932)))
    assert (len(found), found[1]) == (932, {"value": "10.0.0.1", "line_num": 1, "start": 2, "end": 10})


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (r"between('a[1]b[2\n]', r'\[', r'\]')", ["1", "2\n"]),
        ("between('A1b x2b', '(?i)(a)|x', 'b')", ["1", "2"]),
        ("between('<1>', '<', '>', True)", ["<1>"]),
        ("contains_any('abc', 'xa'), contains_all('abc', ['a', 'c$'])", (False, True)),
        (r"replace_all('a1', r'(\d)', r'<\1>'), replace_all('a1', 'a', lambda m: 'b')", ("a<1>", "b1")),
        ("truncate('abcdefgh', 5), truncate('abcdefgh', 2), truncate('ab', 2)", ("ab...", "..", "ab")),
        ("wrap_text('a b', 1), dedent_text(' a'), to_title('a b'), to_upper('é')", ("a\nb", "a", "A B", "É")),
        ("peek({'a': 'é'}), line_count(None), head(b'x\\ny', 1)", ('{\n  "a": "é"\n}', 0, "x")),
        (r"diff('a\nb', 'a\nc')", "--- \n+++ \n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"),
        (r"common_lines('a\nb', 'b\n'), similarity('ab', 'ac')", (["b"], 0.5)),
        (r"diff_lines('a\nb', 'b\nc')", {"only_in_first": ["a"], "only_in_second": ["c"]}),
        ("dedupe([1, [1], (1,), [1], {'a': [1]}, {'a': [1]}, 1])", [1, [1], (1,), {"a": [1]}]),
        ("flatten([1, [2, (3,)]]), flatten([1, [2, [3]]], 1)", ([1, 2, 3], [1, 2, [3]])),
        ("first([]), last(iter('ab')), take(1, 'ab'), drop(1, 'ab')", (None, "b", ["a"], ["b"])),
        ("group_by(['a', 'bb', 'c'], len), frequency('aba', 1)", ({1: ["a", "c"], 2: ["bb"]}, [("a", 2)])),
        ("sorted(sample_items('ab', 5)), shuffle_items('abc', 1) == shuffle_items('abc', 1)", (["a", "b"], True)),
        ("is_numeric('1,000.5'), is_ip('1.2.3.256'), is_url('ftp://a'), is_json('{')", (True, False, False, False)),
        ("is_email('a@example.org'), is_uuid('0' * 32), is_blank(' ')", (True, False, True)),
        ("to_json({'é': {1}}, None), from_json('[1]')", ('{"é": "{1}"}', [1])),
        ("to_csv_row(['a', 1]), from_csv_row(to_csv_row(['a,b', '\"c']))", ("a,1", ["a,b", '"c'])),
        ("to_int('1,200'), to_int('3.7', -1), to_int(None), to_float('1,200.5')", (1200, -1, 0, 1200.5)),
        ("[f('fooBar baz') for f in (to_snake_case, to_kebab_case)]", ["foo_bar_baz", "foo-bar-baz"]),
        (
            "[f('fooBar baz') for f in (to_camel_case, to_pascal_case, slugify)]",
            ["foobarBaz", "FoobarBaz", "foobar-baz"],
        ),
        ("cite('x', [1, 2])", {"snippet": "x", "line_range": (1, 2), "note": None}),
    ],
)
def test_examples(call, expected):
    assert eval(call, vars(helpers).copy()) == expected


def test_embed_text():
    bucket = int.from_bytes(hashlib.blake2b(b"word", digest_size=4).digest(), "little") % 8
    assert helpers.embed_text("a Word word", 8) == [float(index == bucket) for index in range(8)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0,), "chunk_size must be > 0"), ((2, -1), "overlap must be >= 0"), ((2, 2), "overlap must be < chunk_size")],
)
def test_bad_chunk_sizes(arguments, message):
    with pytest.raises(ValueError, match=message):
        helpers.chunk("abc", *arguments)


def test_a_wrong_argument_gets_the_helpers_signature(server):
    server.load("text")
    assert "The helper is log_templates(lines=False)\nThe kinds" in server.run_failing("log_templates(pattern='x')")
    assert "The helper is cite(snippet," in server.run_failing("cite()")


def test_a_path_is_not_taken_for_its_name(tmp_path):
    with pytest.raises(TypeError, match="not a path"):
        helpers.grep(tmp_path, "tmp")


@pytest.mark.parametrize("name", helpers.CONTEXT_HELPER_NAMES)
def test_a_helper_is_marked_just_if_it_takes_a_string_after_the_context(name):
    helper = getattr(helpers, name)
    _, *options = inspect.signature(helper).parameters.values()
    takes_string = bool(options) and "str" in str(options[0].annotation)
    assert (helper in STRING_TAKERS) == takes_string
