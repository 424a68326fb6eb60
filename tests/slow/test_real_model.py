"""A real model through the api backend. This checks the protocol, not the quality."""

import os
import re
import socket
import subprocess
from pathlib import Path

from support.processes import wait_until

TOOLS = Path(__file__).parents[2] / "target/slow"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_small_model_answers(serve):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [TOOLS / "model/bin/transformers", "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        command, env={**os.environ, "HF_HOME": str(TOOLS / "hub"), "HF_HUB_OFFLINE": "1"}
    ) as provider:
        try:
            assert wait_until(lambda: is_listening(port), seconds=120)
            env = {"URL": f"http://127.0.0.1:{port}/v1", "API_KEY": "dummy-123", "MODEL": MODEL, "MAX_TOKENS": "200"}
            server = serve(env={f"ALEPH_SUB_QUERY_{name}": value for name, value in env.items()})
            reply = server.call("sub_query", prompt="What is the capital of France?", context_slice="It is Paris.")
        finally:
            provider.kill()
    print(reply)
    assert re.fullmatch(r"(?s)\w.*\[1 model call; \d\d+ tokens in, \d+ out; 999 calls left\]", reply)
