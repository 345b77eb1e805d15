"""The embedded model on the machine that there is: its memory, its GPU and its mirror."""

import os
from types import SimpleNamespace

import gguf
import pytest
import xllamacpp
from huggingface_hub import constants, file_download

from research_assistant.events import Notice, ignore
from research_assistant.models.embedded import machine, server
from research_assistant.models.embedded.header import read_header
from research_assistant.models.embedded.machine import GIB, Machine, explain_idle_gpu
from research_assistant.models.embedded.weights import FALLBACK, PREFERRED, fetch_weights
from tests.models.embedded import tiny_model


@pytest.fixture
def defaults(hub):
    for name in (PREFERRED, FALLBACK):
        repository, quant = name.split(":")
        hub.repos[repository] = {f"m-{quant}.gguf": b"weights"}


def fetch_default():
    reports = []
    name = fetch_weights("", reports.append).name
    return name, " ".join(report.text for report in reports if isinstance(report, Notice))


@pytest.mark.parametrize(("gib", "chosen"), [(4, FALLBACK), (8, FALLBACK), (11.6, PREFERRED)])
def test_the_default_suits_the_memory(defaults, set_memory, gib, chosen):
    set_memory(gib)
    name, said = fetch_default()
    assert (name, "little memory" in said) == (chosen, chosen == FALLBACK)
    assert fetch_default() == (chosen, "")


def test_a_large_default_on_disk_is_kept_until_a_smaller_one_is_there(defaults, set_memory):
    set_memory(8)
    fetch_weights(PREFERRED, ignore)
    name, said = fetch_default()
    assert name == PREFERRED and f"local:{FALLBACK}" in said
    fetch_weights(FALLBACK, ignore)
    assert fetch_default() == (FALLBACK, "")


@pytest.mark.parametrize(("head_size", "gib"), [(128, 2.25), (None, 1.40625)])
def test_a_slots_size_is_read_from_the_file(tmp_path, head_size, gib):
    writer = gguf.GGUFWriter(path := tmp_path / "m.gguf", "qwen3")
    writer.add_block_count(36)
    writer.add_context_length(40960)
    writer.add_embedding_length(2560)
    writer.add_head_count(32)
    writer.add_head_count_kv(8)
    if head_size:
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    header = read_header(path)
    assert (header.architecture, header.context_tokens) == ("qwen3", 40960)
    assert header.token_bytes * 16384 == gib * GIB


@pytest.mark.parametrize(
    ("cores", "memory", "weights", "slot", "slots"),
    [(2, 64, 2, 2, 1), (16, 8, 2, 2, 1), (16, 16, 2, 3, 2), (64, 256, 2, 2, 4), (16, 48, 40, 5, 1)],
)
def test_there_are_as_many_slots_as_fit(cores, memory, weights, slot, slots):
    assert Machine(cores, memory * GIB).count_slots(weights * GIB, slot * GIB) == slots


def test_the_server_starts_with_the_slots_that_fit_beside_its_weights(hub, monkeypatch):
    hub.repos["a/tiny"] = tiny_model.repository()
    weights = fetch_weights("a/tiny", ignore)
    needed = weights.path.stat().st_size + 2 * 128 * tiny_model.CONTEXT
    monkeypatch.setattr(server, "measure_machine", lambda: Machine(12, 2 * needed))
    try:
        assert server.ensure_server(weights, ignore).slots == 2
    finally:
        server.stop_servers()


def test_all_parts_of_a_split_model_count(hub):
    hub.repos["a/m"] = {f"m-Q6_K-0000{n}-of-00002.gguf": b"x" * 500 for n in (1, 2)}
    assert fetch_weights("a/m", ignore).measure() == 1000


@pytest.mark.parametrize(
    ("script", "has_amd", "device", "advice"),
    [
        ("echo NVIDIA RTX 4070", False, "CPU", ("NVIDIA RTX 4070 is idle", "/whl/cu128")),
        ("exit 9", True, "CPU", ("AMD GPU is idle", "/whl/rocm")),
        ("echo NVIDIA RTX 4070", False, "GPU", None),
        ("echo No driver; exit 9", False, "CPU", None),
    ],
)
def test_an_idle_gpu_is_named_with_its_wheel(
    tmp_path, monkeypatch, script, has_amd, device, advice
):
    (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(machine, "_AMD_DEVICE", program if has_amd else tmp_path / "none")
    kind = SimpleNamespace(name=f"GGML_BACKEND_DEVICE_TYPE_{device}")
    monkeypatch.setattr(xllamacpp, "get_device_info", lambda: [{"type": kind}])
    said = explain_idle_gpu()
    assert all(part in said for part in advice) if advice else said is None


def test_the_mirror_the_token_and_the_cache_may_be_in_dotenv(hub, tmp_path, monkeypatch):
    mirror = os.environ["HF_ENDPOINT"]
    for name in ("HF_ENDPOINT", "HF_TOKEN", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(constants, "ENDPOINT", f"{mirror}/unreachable")
    lines = [f"HF_ENDPOINT={mirror}", "HF_TOKEN=hf_mine", f"XDG_CACHE_HOME={tmp_path / 'big'}"]
    (tmp_path / ".env").write_text("\n".join(lines))
    hub.repos["a/m"] = {"m-Q8_0.gguf": b"eight"}
    path = fetch_weights("a/m", ignore).path
    assert path.read_bytes() == b"eight" and path.is_relative_to(tmp_path / "big")
    assert hub.tokens == {"Bearer hf_mine"}


def test_a_large_file_comes_from_the_mirror_too(hub, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(file_download, "xet_get", lambda **_: pytest.fail("It left the mirror."))
    route = f"{os.environ['HF_ENDPOINT']}/xet-read-token"
    hub.extra_headers = {"X-Xet-Hash": "b" * 64, "X-Xet-Refresh-Route": route}
    hub.repos["a/m"] = {"m-Q8_0.gguf": b"eight"}
    assert fetch_weights("a/m", ignore).path.read_bytes() == b"eight"
    assert not constants.HF_HUB_DISABLE_XET
