"""Ranked search."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aleph.repl import REPLEnvironment, helpers
from support.strategies import small_texts


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("connecting", "The connections were refused."),
        ("http header parse", "def parseHTTPHeader(raw):"),
        ("maxRetries", "MAX_RETRIES = 3"),
        ("zurich", "Büro in Zürich"),
        ("数据库连接", "今天数据库连接失败了"),
        ("ฐานข้อมูล", "การเชื่อมต่อฐานข้อมูลล้มเหลว"),
    ],
)
def test_words_are_found_in_their_other_forms(query, line):
    text = "other words on a line\n" * 500 + line + "\n" + "今天 other words\n" * 500
    (found,) = helpers.semantic_search(text, query, top_k=1)
    assert (found["line"], found["preview"].split("\n")[0]) == (500, line)
    assert line in text[found["start_char"] : found["end_char"]]


def test_results_name_their_file_in_the_tool_and_in_a_cell(server, workspace):
    (workspace / "a.txt").write_text("x\nthe invoice")
    (workspace / "b.txt").write_text("unpaid\ny\nunpaid invoices\n")
    server.call("load_file", path=".")
    assert server.call("semantic_search", query="unpaid invoice").startswith("[b.txt:1; score ")
    assert server.run("[(r['path'], r['line']) for r in semantic_search('invoice')]") == "[('a.txt', 2), ('b.txt', 3)]"
    assert "No semantic matches found" in server.call("semantic_search", query="absent")


@given(st.lists(small_texts, max_size=12).map("".join), small_texts, st.integers(20, 60), st.integers(0, 19))
def test_a_result_is_a_part_of_its_passage(text, query, size, overlap):
    for found in helpers.semantic_search(text, query + text[:9], size, overlap):
        assert found["preview"] in text[found["start_char"] : found["end_char"]]


def test_a_cell_ranks_with_the_index_in_the_store(server, workspace, tmp_path):
    (workspace / "long.txt").write_text("".join(f"order {number} was shipped\n" for number in range(100_000)))
    server.call("load_file", path="long.txt")

    def entries():
        return {path.name for path in (tmp_path / "home" / ".cache").rglob("*") if path.is_file()}

    before = entries()
    assert server.run("'order 4711 was' in semantic_search('4711')[0]['preview']") == "True"
    after_the_cell = entries()
    assert after_the_cell > before
    assert "order 4711 was" in server.call("semantic_search", query="4711")
    assert entries() == after_the_cell


def test_a_cell_ranks_as_the_standalone_helper_does():
    text = "".join(f"line {number} of 森林\n" for number in range(300))
    with REPLEnvironment(text) as repl:
        repl.set_variable("line_number_base", 0)
        for arguments in [("7 line",), ("森林 250", 50, 10, 3), ("line", 40, 0, 1_000), ("line", 40, 0, -1), ("",)]:
            found = repl.execute(f"semantic_search(*{arguments})").return_value
            assert repr(found) == repr(helpers.semantic_search(text, *arguments))


@pytest.mark.parametrize(
    "arguments",
    [(5,), ("\ud800",), ("a", 5), ("a", -1), ("a", 50, 50), ("a", 50.0, 1), ("a", 10**30), ("a", 50, 1, "2")],
)
def test_a_cell_refuses_what_the_standalone_helper_refuses(arguments):
    with pytest.raises((TypeError, ValueError, OverflowError)) as refusal:
        helpers.semantic_search("a text", *arguments)
    with REPLEnvironment("a text") as repl:
        assert f"{refusal.typename}: {refusal.value}" in repl.execute(f"semantic_search(*{arguments})").error


def test_a_cell_ranks_the_text_that_it_has_just_set(server):
    server.call("load_context", content="old words")
    assert server.run("ctx = 'new words'; semantic_search('words')[0]['preview']").startswith("'new words'")
    assert server.run("semantic_search(ctx, 'words')[0]['preview']") == "'new words'"
    assert server.run("ctx_reset(); semantic_search('words')[0]['preview']").startswith("'old words'")
