"""Ranked search on a real manual."""

POLICY = "/usr/share/doc/debian-policy/policy.pdf.gz"


def test_plain_questions_about_the_debian_policy(serve):
    server = serve("--load", POLICY)
    for question, answer in {
        "Which UID range is for dynamically allocated system users?": "100-999",
        "How long may the single line synopsis of a package be?": "under 80 characters",
        "How should manual pages be compressed?": "gzip -9",
        "Where must the copyright file of a package be installed?": "/copyright",
        "How should log files be rotated?": "logrotate",
    }.items():
        results = server.json("semantic_search", query=question, top_k=3)["results"]
        assert answer in " ".join(result["preview"] for result in results), question
    assert server.json("search_context", pattern="^100-999")["matches"][0]["page"] == 92
