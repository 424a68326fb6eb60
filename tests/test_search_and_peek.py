"""search_context and peek_context, and replies that do not fit."""

import json
import re
import time

import pytest

from aleph.repl import helpers


def test_the_total_is_exact_and_pages_cover_every_hit(server):
    server.load("".join(f"{n} {'ERROR' if n % 3 == 0 else 'ok'}\n" for n in range(1, 19_639)))
    assert server.call("search_context", pattern="ERROR").startswith(
        "Found 6,546 matching lines; showing 1-10. Next: offset=10\n1-1 ok\n2-2 ok\n3:3 ERROR\n4-4 ok\n5-5 ok\n6:"
    )
    assert server.call("search_context", pattern="ERROR", max_results=0) == "Found 6,546 matching lines."
    assert "past the last" in server.call("search_context", pattern="ERROR", offset=7000)
    lines, offset = [], 0
    while offset is not None:
        page = server.json("search_context", pattern="ERROR", offset=offset, max_results=50_000)
        lines += [match["line"] for match in page["matches"]]
        offset = page.get("next_offset")
    assert lines == list(range(3, 19_639, 3))
    flood = server.call("search_context", pattern="ERROR", max_results=50_000)
    assert len(flood) <= 10_000
    assert f"Next: offset={flood.count('ERROR')}\n" in flood


def test_results_read_like_grep(server):
    server.load("a\nhit\nb\nc\nd\nhit\nHIT.\n", line_number_base=0)
    found = server.call("search_context", pattern="hit", context_lines=1)
    assert found == "Found 2 matching lines:\n0-a\n1:hit\n2-b\n--\n4-d\n5:hit\n6-HIT."
    first = server.json("search_context", pattern="hit", context_lines=2)["matches"][0]
    assert first == {"line": 1, "text": "hit", "before": ["a"], "after": ["b", "c"]}
    assert server.json("search_context", pattern="hit.", literal=True, ignore_case=True)["total"] == 1
    assert server.call("search_context", pattern="--verbose") == "No matches found for `--verbose`."
    assert "one by one" in server.call("search_context", pattern=r"a\nhit")


def test_only_lf_ends_a_line(server):
    server.load("one\n\f\ntwo\u2028\r\x85\nTARGET\n")
    assert server.json("search_context", pattern="TARGET")["matches"] == [{"line": 4, "text": "TARGET"}]
    assert server.call("peek_context", unit="lines", start=4, end=4) == "4:TARGET"
    assert server.run("search('TARGET')[0]['line_num'], show(4, 4), lines(3, 4)") == "(4, '4:TARGET', 'TARGET')"


@pytest.mark.parametrize(
    "pattern",
    [r"(?<=x)y", r"(\w)\1", r"a*+a", r"\<a", r"[a&&b]", r"y\Z", r"x{,2}y", r"\bcafe\b", r"(?i)İ", r"\N{DIGIT ONE}", ""],
)
@pytest.mark.filterwarnings("ignore:Possible")
def test_a_pattern_means_what_it_means_to_python(server, pattern):
    lines = ["xy", "aa", "<a", "&", "", "cafe\u0301 ⚠️", "i", "1", "a y"]
    server.load("\n".join(lines))
    expected = [number for number, line in enumerate(lines, 1) if re.search(pattern, line)]
    assert [match["line"] for match in server.json("search_context", pattern=pattern)["matches"]] == expected


@pytest.mark.parametrize("pattern", ["(", "a**", r"(?<=a+)b", r"\p{L}", "a{99999999999}", "(" * 5000 + ")" * 5000])
def test_a_bad_pattern_gets_pythons_reason(server, pattern):
    server.load("")
    assert "Invalid regex" in server.fail("search_context", pattern=pattern)


def test_no_pattern_hangs_the_server(serve):
    server = serve("--timeout", 1)
    server.load("word " * 8 + "x" * 40 + " ERRO\n")
    assert "No matches" in server.call("search_context", pattern=r"^(\S+\s?)+ERROR")
    started = time.monotonic()
    assert "exceeded the 1.0s timeout" in server.fail("search_context", pattern=r"^(\S+\s?)+(?<!.)")
    assert time.monotonic() - started < 2.5
    assert "Found 1" in server.call("search_context", pattern="(?=ERRO)")


@pytest.mark.parametrize("pattern", ["needle", "(?<=é)needle"])
def test_a_long_line_shows_a_window_around_the_match(server, pattern):
    content = "é" * 60_000 + "needle" + "y" * 30_000
    server.load(content)
    found = server.call("search_context", pattern=pattern)
    start, end = map(int, re.search(r"chars (\d+)-(\d+); the line has 90,006", found).groups())
    assert f"1:…{content[start:end]}…" in found
    assert "éneedley" in found
    assert len(found) < 600


def test_peek_ranges(server):
    server.load("é1\n😀2\nl3\nl4")

    def lines(**bounds):
        return server.call("peek_context", unit="lines", **bounds)

    assert lines(start=2, end=3) == "2:😀2\n3:l3"
    assert lines(start=0, end=1) == "1:é1"
    assert lines(start=-2) == lines(start=3, end=-1) == lines(start=3, end=10**18) == "3:l3\n4:l4"
    assert server.call("peek_context", start=3, end=-6) == "😀2"
    assert "has 4 lines" in server.fail("peek_context", unit="lines", start=9)


@pytest.mark.parametrize("unit", ["chars", "lines"])
@pytest.mark.parametrize("filler", ["é" * 5_000_000, "\n" * 9_000, "a line\n" * 9_000], ids=["one", "blank", "many"])
def test_a_long_peek_shows_both_ends_and_how_to_continue(serve, unit, filler):
    server = serve("--max-output", 2000)
    server.load(f"HEAD{filler}TAIL")
    reply = server.call("peek_context", unit=unit)
    assert len(reply) <= 2000
    assert re.fullmatch(rf"(?s)(1:)?HEAD.*from {len(filler) + 8:,} characters.*unit=\w+, start=\d+.*TAIL", reply)


def test_long_output_keeps_its_true_ends_and_becomes_a_context(server):
    server.load("HEAD" + "é\n" * 3_000_000 + "TAIL")
    reply = server.run("x = 1; print(ctx)")
    assert len(reply) <= 10_000
    assert re.fullmatch(r"(?s)HEAD.*all 6,000,009 characters are in context 'output-1'.*TAIL\n\[set: x\]", reply)
    assert server.run("ctx == get_context('default') + '\\n'", context_id="output-1") == "True"
    for _ in range(7):
        server.run("'x' * 20_000")
    assert [item["id"] for item in server.json("list_contexts")["items"]][1:] == [f"output-{n}" for n in range(4, 9)]


@pytest.mark.parametrize("cap", [200, 1000])
def test_every_reply_fits_and_json_stays_json(serve, workspace, cap):
    server = serve("--max-output", cap, "--enable-actions")
    (workspace / "a.txt").write_text('"\\\x01é' * 300 + "\n")
    server.call("load_file", path="a.txt")
    (workspace / "a.txt").write_text("stale")
    for tool, arguments in [("search_context", {"pattern": "é"}), ("get_evidence", {}), ("get_status", {})]:
        reply = server.call(tool, output="json", **arguments)
        assert len(reply) <= cap
        assert isinstance(json.loads(reply), dict)
        assert len(server.call(tool, **arguments)) <= cap
    assert len(server.call("peek_context")) <= cap
    assert len(server.run_failing("print(ctx); raise ValueError(ctx)")) <= cap


def test_a_text_of_one_line_says_how_many_matches_it_holds(server):
    server.load('[{"status":302},{"status":302},{"status":302}]\n')
    assert server.call("search_context", pattern="302").startswith("Found 1 matching line with 3 matches:\n1:[")
    assert server.run("search('302').total_matches").startswith("3\n[search(): the matching lines hold 3 matches")


@pytest.mark.parametrize("pattern", ["302", "(?<=:)302"])
def test_pages_reach_every_match_of_a_long_line(server, workspace, pattern):
    records = [{"status": 200 if n % 3 else 302, "id": f"é{n}"} for n in range(300)]
    content = json.dumps(records, separators=(",", ":"), ensure_ascii=False) + "\nx:302 x:302\n"
    wanted = {record["id"] for record in records if record["status"] == 302}
    (workspace / "a.json").write_text(content)
    server.load(content)

    def ids(text):
        return set(re.findall(r'302,"id":"(\w+)"', text))

    assert server.call("search_context", pattern=pattern, max_results=0) == "Found 2 matching lines with 102 matches."
    for tool in ("search_context", "rg_search"):
        hits, offset = [], 0
        while offset is not None:
            page = server.json(tool, pattern=pattern, offset=offset, max_results=7)
            assert (page["total"], page["total_matches"]) == (2, 102)
            hits += page["matches"]
            offset = page.get("next_offset")
        assert [hit["line"] for hit in hits] == [1, 2] + [1] * 99
        assert ids(" ".join(hit["text"] for hit in hits)) == wanted
    replies = [server.call("search_context", pattern=pattern)]
    assert replies[0].startswith("Found 2 matching lines with 102 matches; showing 1-10 of 101. Next: offset=10\n")
    while more := re.search(r"Next: offset=(\d+)", replies[-1]):
        replies.append(server.call("search_context", pattern=pattern, offset=more[1]))
    assert ids("".join(replies)) == wanted
    pages = [helpers.search(content, pattern, offset=offset) for offset in range(0, 120, 20)]
    assert [len(page) for page in pages] == [20, 20, 20, 20, 20, 1]
    assert ids(" ".join(hit["match"] for page in pages for hit in page)) == wanted


def test_one_long_line_among_many_is_paged_through_last(server):
    server.load("hit\n" * 3000 + "hit" + " " * 600 + "hit again\n")
    assert server.json("search_context", pattern="hit")["total_matches"] == 3002
    last = server.json("search_context", pattern="hit", offset=3001)
    assert [match["text"].strip() for match in last["matches"]] == ["hit again"]
    assert "next_offset" not in last


def test_counting_stops_at_ten_million_and_says_so(server):
    server.load("x" * 10_100_000)
    assert server.call("search_context", pattern="x").startswith(
        "Found 1 matching line with at least 10,000,011 matches; showing 1-10. Next: offset=10"
    )
