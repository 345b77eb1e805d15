"""The server's process: settings come as a line on stdin, and its address leaves on stdout.

It runs as a script and imports nothing of this package, so that it starts quickly.
"""

import importlib
import json
import os
import sys
import threading
import time
from typing import Any

_WARNINGS_AND_ERRORS = 2


def _end_when_stdin_closes() -> None:
    sys.stdin.buffer.read()
    os._exit(0)


def _build_parameters(llama: Any, settings: dict[str, Any]) -> Any:
    params = llama.CommonParams()
    params.model.path = settings["path"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [settings["api_key"]]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _WARNINGS_AND_ERRORS
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["context_tokens"] * settings["slots"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    if all(device["type"].name.endswith("CPU") for device in llama.get_device_info()):
        # On a CPU, flash attention makes generation about a quarter slower.
        params.flash_attn_type = llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        # Small batches, as the server reports progress and notices a hang-up only between them.
        params.n_batch = params.n_ubatch = 64
    # Calls and answers copy much from the prompt. A guess at the next three tokens, taken from
    # there, is checked in little more than the time of one.
    params.speculative.types = [llama.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 2
    params.speculative.ngram_simple.size_m = 3
    params.cache_prompt = True
    params.cache_ram_mib = settings["cache_mib"]
    params.slot_save_path = settings["cache_folder"]
    return params


def main() -> None:
    settings = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_end_when_stdin_closes, daemon=True).start()
    # Whatever llama.cpp prints belongs in the log, not in the reply.
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    llama = importlib.import_module("xllamacpp")
    try:
        server = llama.Server(_build_parameters(llama, settings))
    except RuntimeError:
        os._exit(1)  # llama.cpp has logged the cause, which a traceback would only bury.
    print(server.listening_address, file=reply, flush=True)
    # A fork of the parent can hold stdin open after the parent has gone.
    while os.name == "nt" or os.getppid() == settings["parent"]:
        time.sleep(1)
    os._exit(0)


if __name__ == "__main__":
    main()
