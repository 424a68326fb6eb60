"""The official MCP client, driven from ordinary test functions."""

import contextlib
import json

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.wire import ALEPH


class Server:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, /, **arguments):
        """A future for the call's result."""
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def result(self, tool, /, **arguments):
        return self.start(tool, **arguments).result(60)

    def call(self, tool, /, **arguments):
        return text_of(self.result(tool, **arguments), is_error=False)

    def fail(self, tool, /, **arguments):
        return text_of(self.result(tool, **arguments), is_error=True)

    def json(self, tool, /, **arguments):
        return json.loads(self.call(tool, output="json", **arguments))

    def load(self, content, context_id="default", **options):
        return self.call("load_context", content=content, context_id=context_id, **options)

    def run(self, code, **options):
        return self.call("exec_python", code=code, **options)

    def run_failing(self, code, **options):
        return self.fail("exec_python", code=code, **options)

    def tools(self):
        return self.portal.call(self.client.list_tools).tools


def text_of(result, is_error):
    (block,) = result.content
    assert result.structured_content is None
    assert bool(result.is_error) == is_error, block.text
    return block.text


@contextlib.contextmanager
def connect(flags, env, cwd, mode="auto"):
    parameters = StdioServerParameters(command=ALEPH, args=[str(flag) for flag in flags], env=env, cwd=cwd)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(parameters, mode=mode)) as client:
        yield Server(portal, client)
