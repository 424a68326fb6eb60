"""The server's own memory."""

import platform

import pytest

from support.processes import status, wait_until


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_an_idle_server_gives_back_the_heap_that_a_burst_took(wire):
    client = wire()
    client.initialize()

    def heap_megabytes():
        return int(status(client.process.pid, "RssAnon")) / 1000

    def call_together(tool, contexts, **arguments):
        for number in [client.start(tool, context_id=f"c{context}", **arguments) for context in contexts]:
            assert not client.reply(number)["result"]["isError"]

    before = heap_megabytes()
    for first in range(0, 200, 10):
        call_together("load_context", range(first, first + 10), content="a line of text\n" * 20_000)
    assert heap_megabytes() > before + 50
    # The contexts that stay keep the freed ones from the heap's end.
    call_together("unload_context", [context for context in range(200) if context % 20 != 19])
    assert wait_until(lambda: heap_megabytes() < before + 25), heap_megabytes() - before
