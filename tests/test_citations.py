"""A citation exists only if its quote is in the context."""

import pytest


@pytest.fixture
def server(server):
    server.load('boot ok\ndisk  full\n   on /var\nboot ok\n{"text": "x"}\n')
    return server


def test_a_quote_is_found_white_space_aside(server):
    cited = server.run("cite('disk full on /var', note='cause')")
    assert cited == "{'snippet': 'disk full on /var', 'line_range': (2, 3), 'note': 'cause'}"
    (item,) = server.json("get_evidence", source="exec")["items"]
    assert (item["line_range"], item["snippet"], item["note"]) == ([2, 3], "disk  full\n   on /var", "cause")


@pytest.mark.parametrize("quote", ["disk empty", "Disk full", "diskfull", "2:disk full"])
def test_other_words_are_refused(server, quote):
    assert "is not in the context" in server.run_failing(f"cite({quote!r})")
    assert "is not in the context" in server.fail("finalize", answer="a", citations=["boot ok", quote])
    assert server.call("get_evidence") == "No evidence found."


def test_a_wrong_range_is_refused_with_the_right_one(server):
    assert "use line_range=(2, 3)" in server.run_failing("cite('full on', (1, 2))")
    assert "at line 2" in server.fail("finalize", answer="a", citations=[{"snippet": "disk", "line_range": [4, 4]}])
    assert "0 <= start <= end" in server.run_failing("cite('disk', (3, 2))")
    assert "A citation is a quote" in server.run_failing("cite(' ')")


def test_a_range_chooses_between_repeats(server):
    answer = server.call(
        "finalize", answer="a", citations=["boot ok", {"snippet": "boot ok", "line": 4}, '{"text": "x"}']
    )
    assert answer.endswith('- line 1 (first of several): "boot ok"\n- line 4: "boot ok"\n- line 5: "{"text": "x"}"')


def test_finalize_lists_citations_of_every_context_but_no_searches(server):
    server.load("other words", "notes")
    server.call("search_context", pattern="boot")
    server.call("peek_context", end=4, record_evidence=True)
    server.run("cite('other'); cite('other')", context_id="notes")
    answer = server.call("finalize", answer="Done.", confidence="high", citations=["words"])
    assert answer == (
        "## Final Answer\nDone.\n\nConfidence: high\nCitations, checked:\n"
        '- notes, line 1: "other"\n- notes, line 1: "words"'
    )
    assert [item["source"] for item in server.json("get_evidence")["items"]] == ["search", "peek"]


def test_text_that_code_made_is_no_proof(server):
    server.run("print('invented words ' * 1000)")
    assert "is not in the context" in server.fail("finalize", answer="a", citations=["invented words"])
    server.run("ctx_append('forged'); cite('forged')")
    assert "(in text made by code)" in server.call("finalize", answer="a")


def test_finalize_needs_no_context(serve):
    assert serve().call("finalize", answer="42").endswith("No citations.")


def test_a_quote_that_cuts_a_number_is_listed_with_all_of_it(server):
    server.load("unsafe: 1,500.25 left")
    assert server.call("finalize", answer="a", citations=["safe: 1,50"]).endswith('"unsafe: 1,500.25"')


def test_an_answer_does_not_borrow_the_citations_of_an_earlier_one(server):
    server.load("apples\npears\nplums")
    server.run("cite('plums')")
    server.call("finalize", answer="One.", citations=["apples"])
    reply = server.call("finalize", answer="Two.", citations=["pears"])
    assert reply.endswith('Two.\n\nCitations, checked:\n- line 3: "plums"\n- line 2: "pears"')
    assert '"apples" (cited for an earlier answer)' in server.call("finalize", answer="Three.")


def test_a_file_that_a_tool_showed_can_be_cited(server, workspace):
    for name in ("read.py", "found.py", "unseen.py"):
        (workspace / name).write_text(f"import os\nlimit = {name!r}\n")
    server.call("read_file", path="read.py")
    server.call("rg_search", pattern="found")
    assert "is not in the context" in server.fail("finalize", answer="a", citations=["limit = 'unseen.py'"])
    assert "line_range=(2, 2)" in server.fail("finalize", answer="a", citations=[{"snippet": "found", "line": 1}])
    reply = server.call("finalize", answer="a", citations=["'read.py'", {"snippet": "import os", "path": "found.py"}])
    assert sorted(reply.splitlines()[-2:]) == ['- found.py, line 1: "import os"', "- read.py, line 2: \"'read.py'\""]
    assert "unseen" not in server.call("list_contexts")


def test_many_quotes_in_a_large_text_are_placed_like_the_first(server, workspace):
    lines = [f"entry {number:06}  was\tpaid by née{number % 7}" for number in range(60_000)]
    (workspace / "a.log").write_text("\n".join([*lines, lines[59_000]]))
    server.call("load_file", path="a.log")
    code = "[cite(f'{n:06} was paid by née{n % 7} entry')['line_range'] for n in range(0, 59_999, 101)]"
    assert server.run(f"{code} == [(n + 1, n + 2) for n in range(0, 59_999, 101)]") == "True"
    assert "not in the context" in server.run_failing("cite('entry 000007 was paid by née1')")
    assert "line 59001 (first of several)" in server.call(
        "finalize", answer="a", citations=[lines[59_000]]
    ) + server.call("get_evidence", source="manual")
