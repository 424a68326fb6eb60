"""Integers beyond 64 bits in a tool's arguments."""

import json
import os

from support.http import call, listening

RECORD = {"id": 2**70 + 1, "ids": [-(2**63) - 1, 2**64 - 1], "quoted": f'a " {2**70}', "ratio": 1e30}


def test_every_digit_is_kept(server):
    server.load(RECORD)
    assert json.loads(server.call("get_variable", name="ctx")) == RECORD
    assert server.json("search_context", pattern=RECORD["id"])["total"] == 1
    assert str(RECORD["id"]) in server.call("finalize", answer="found", citations=[RECORD["id"]])


def test_over_http_too():
    with listening(env={**os.environ, "ALEPH_HTTP_TOKEN": "abc"}) as (url, _):
        call(url, "abc", "load_context", content=RECORD)
        assert json.loads(call(url, "abc", "get_variable", name="ctx")) == RECORD
