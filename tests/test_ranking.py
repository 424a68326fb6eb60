"""Ranked search."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aleph.repl import helpers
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
