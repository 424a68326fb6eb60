"""An MCP server on stdio that misbehaves on request."""

import json
import os
import sys
import time


def act(name, arguments):
    match name:
        case "rows":
            return "".join(f"row {n}\n" for n in range(arguments["count"]))
        case "read":
            return open(arguments["path"]).read()
        case "env":
            return json.dumps([os.getpid(), dict(os.environ)])
        case "wait_for":
            open("waiting", "w").close()
            while not os.path.exists(arguments["path"]):
                time.sleep(0.01)
            return "done"
        case "hang":
            time.sleep(600)
        case "crash":
            sys.exit("out of luck")
        case "flood":
            while True:
                sys.stdout.write(arguments["with"] * 1000)
    raise OSError("no such tool")


for request in map(json.loads, sys.stdin):
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            info = {"name": "test", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list":
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("rows", "env", "hang")]}
        case "tools/call" if params["name"] == "give":
            result = json.loads(params["arguments"]["result"])
        case "tools/call":
            try:
                result = {"content": [{"type": "text", "text": act(params["name"], params.get("arguments"))}]}
            except OSError as error:
                result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        case _:
            continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
