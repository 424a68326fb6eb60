"""A bare MCP client on stdio, for tests of the protocol itself and for timing."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

ALEPH = str(Path(sys.executable).with_name("aleph"))


class Wire:
    def __init__(self, command, **popen):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen)
        self.notifications = []
        self._ids = itertools.count(1)
        self._replies = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)

    def notify(self, method, params=None, **extra):
        message = {"jsonrpc": "2.0", "method": method, "params": params or {}, **extra}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def send(self, method, params=None):
        number = next(self._ids)
        self.notify(method, params, id=number)
        return number

    def reply(self, number):
        while number not in self._replies:
            message = json.loads(self.process.stdout.readline())
            if "id" in message:
                self._replies[message["id"]] = message
            else:
                self.notifications.append(message)
        return self._replies.pop(number)

    def request(self, method, params=None):
        return self.reply(self.send(method, params))

    def initialize(self, version="2025-06-18"):
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        result = self.request("initialize", hello)["result"]
        self.notify("notifications/initialized")
        return result

    def start(self, tool, /, **arguments):
        return self.send("tools/call", {"name": tool, "arguments": arguments})

    def text(self, number):
        return self.reply(number)["result"]["content"][0]["text"]

    def call(self, tool, /, **arguments):
        return self.text(self.start(tool, **arguments))
