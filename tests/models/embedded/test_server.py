import json
import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest

from research_assistant.errors import ModelError
from research_assistant.events import ignore
from research_assistant.models.embedded.server import ensure_server, stop_servers
from research_assistant.models.embedded.weights import fetch_weights
from tests.models.embedded import tiny_model

PARENT = """
import sys
from research_assistant.events import ignore
from research_assistant.models.embedded.server import ensure_server
from research_assistant.models.embedded.weights import fetch_weights
print(ensure_server(fetch_weights(sys.argv[1], ignore), ignore).pid, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def weights(hub):
    hub.repos["a/tiny"] = tiny_model.repository()
    yield fetch_weights("a/tiny", ignore)
    stop_servers()


def chat(server, key=None, **fields):
    return httpx.post(
        f"{server.base_url}/chat/completions",
        headers={"Authorization": f"Bearer {key or server.api_key}"},
        json={"messages": [{"role": "user", "content": "hello"}], "max_tokens": 40, **fields},
        timeout=60,
        trust_env=False,
    )


def reply(server, **fields):
    return chat(server, **fields).json()["choices"][0]["message"]["content"]


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True


def test_a_converted_model_chats_under_constraints_and_in_silence(weights, capfd):
    server = ensure_server(weights, ignore)
    assert server.context_tokens == tiny_model.CONTEXT
    assert server.parameters == sum(map(math.prod, tiny_model.SHAPES.values()))
    grammar = 'root ::= "yes" | "no"'
    assert reply(server, grammar=grammar) in {"yes", "no"}
    assert chat(server, grammar=grammar).json()["timings"]["cache_n"] > 0
    assert chat(server, grammar=grammar, stream=True).text.strip().endswith("[DONE]")
    schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"enum": ["a", "b"]}}}
    text = reply(server, response_format=schema, max_tokens=200, temperature=0)
    assert json.loads(text) in {"a", "b"}
    assert capfd.readouterr() == ("", "")


def test_the_server_is_private_and_out_of_reach_of_ctrl_c(weights):
    server = ensure_server(weights, ignore)
    assert server.base_url.startswith("http://127.0.0.1:")
    assert chat(server, key="wrong").status_code == 401
    assert httpx.get(server.base_url.removesuffix("v1"), trust_env=False).is_client_error
    assert server.api_key not in repr(server) + " ".join(psutil.Process(server.pid).cmdline())
    assert os.getsid(server.pid) != os.getsid(0)


def test_threads_share_one_server_which_is_restarted_if_it_dies(weights):
    with ThreadPoolExecutor(3) as pool:
        (server,) = set(pool.map(ensure_server, [weights] * 3, [ignore] * 3))
    psutil.Process(server.pid).kill()
    os.waitpid(server.pid, 0)
    assert reply(ensure_server(weights, ignore), grammar='root ::= "back"') == "back"


def test_the_server_ends_when_its_parent_is_killed(weights):
    command = [sys.executable, "-c", PARENT, str(weights.path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    assert has_ended(pid)


@pytest.mark.parametrize(
    ("kept", "message"), [(2, "can't be read as a GGUF"), (-9000, "(?s)did not start.*corrupted")]
)
def test_a_cut_file_is_explained(weights, capfd, kept, message):
    weights.path.write_bytes(weights.path.read_bytes()[:kept])
    with pytest.raises(ModelError, match=message):
        ensure_server(weights, ignore)
    assert capfd.readouterr() == ("", "")
