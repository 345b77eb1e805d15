import sys
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest

from research_assistant.errors import MissingExtraError, ModelError
from research_assistant.events import Notice, Progress, ignore
from research_assistant.models.embedded.weights import (
    FALLBACK,
    PREFERRED,
    SMALLEST,
    fetch_weights,
    find_cached_weights,
)
from tests.models.embedded import tiny_model

QUANTISED = {"m-Q8_0.gguf": b"eight", "m-q4_k_m.gguf": b"four", "mmproj-Q8_0.gguf": b"vision"}


def downloads(hub):
    return [path for method, path in hub.requests if method == "GET" and "/resolve/" in path]


@pytest.mark.parametrize(
    ("spec", "name", "content"),
    [("a/m", "a/m:Q4_K_M", b"four"), ("a/m:q8_0", "a/m:Q8_0", b"eight")],
)
def test_a_model_is_downloaded_once_and_its_name_finds_it_again(hub, spec, name, content):
    hub.repos["a/m"] = QUANTISED
    assert find_cached_weights(spec) is None
    assert hub.requests == []
    weights = fetch_weights(spec, ignore)
    assert (weights.name, weights.path.read_bytes()) == (name, content)
    hub.requests.clear()
    assert fetch_weights(spec, ignore) == fetch_weights(name, ignore) == weights
    assert hub.requests == []


def test_a_split_download_reports_its_bytes_and_prints_nothing(hub, capfd, caplog):
    hub.repos["a/m"] = {f"big/m-Q6_K-0000{n}-of-00002.gguf": b"x" * 500 for n in (1, 2)}
    reports = []
    weights = fetch_weights("a/m", reports.append)
    assert weights.path.name == "m-Q6_K-00001-of-00002.gguf"
    assert {(report.unit, report.total) for report in reports} == {("bytes", 1000)}
    assert [report.done for report in reports] == sorted(report.done for report in reports)
    assert [report.done for report in reports if report.finished] == [1000]
    assert capfd.readouterr() == ("", "")
    assert caplog.records == []


def test_simultaneous_fetches_share_one_download(hub):
    hub.repos["a/m"] = QUANTISED
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(fetch_weights, ["a/m"] * 3, [ignore] * 3))) == 1
    assert len(downloads(hub)) == 1


def test_a_deleted_model_is_fetched_again(hub):
    hub.repos["a/m"] = QUANTISED
    fetch_weights("a/m", ignore).path.unlink()
    assert find_cached_weights("a/m") is None
    assert fetch_weights("a/m", ignore).path.read_bytes() == b"four"


def test_the_default_falls_back_and_stays_offline_until_the_preferred_is_asked_for(hub):
    hub.repos[FALLBACK.split(":")[0]] = tiny_model.repository()
    first, second = [], []
    assert fetch_weights("", first.append).name == FALLBACK
    assert isinstance(first[0], Notice)
    assert "403" in first[0].text
    assert any(isinstance(report, Progress) and report.unit == "bytes" for report in first)

    hub.repos[PREFERRED.split(":")[0]] = QUANTISED
    hub.requests.clear()
    assert fetch_weights("", second.append).name == FALLBACK
    assert hub.requests == []
    assert f"local:{PREFERRED}" in second[0].text

    fetch_weights(PREFERRED, ignore)
    assert fetch_weights("", ignore).name == find_cached_weights("").name == PREFERRED


def test_someone_who_has_only_the_smallest_keeps_it_and_is_told_of_a_better(hub):
    hub.repos[SMALLEST.split(":")[0]] = tiny_model.repository()
    assert fetch_weights("", ignore).name == SMALLEST

    hub.repos[FALLBACK.split(":")[0]] = tiny_model.repository()
    hub.requests.clear()
    reports = []
    assert fetch_weights("", reports.append).name == SMALLEST
    assert hub.requests == [] and f"local:{FALLBACK}" in reports[0].text


@pytest.mark.parametrize(
    ("config", "fields"),
    [
        ({"model_type": "smollm3"}, {"tokenizer.ggml.pre": "smaug-bpe"}),
        (
            tiny_model.GRANITE,
            {
                "tokenizer.ggml.pre": "refact",
                "granite.attention.scale": 0.25,
                "granite.embedding_scale": 12,
                "granite.residual_scale": 0.5,
                "granite.logit_scale": 8,
            },
        ),
    ],
)
def test_a_family_is_converted_with_its_own_splitter_and_scales(hub, config, fields):
    hub.repos["a/tiny"] = tiny_model.repository(**config)
    written = gguf.GGUFReader(fetch_weights("a/tiny", ignore).path).fields
    assert written["general.architecture"].contents() == config["model_type"]
    assert {name: written[name].contents() for name in fields} == fields


@pytest.mark.parametrize(("quant", "tolerance"), [("Q8_0", 0.003), ("Q4_0", 0.05)])
def test_conversion_keeps_the_weights_and_pairs_the_rotary_rows(hub, quant, tolerance):
    hub.repos["a/tiny"] = tiny_model.repository()
    weights = fetch_weights(f"a/tiny:{quant}", ignore)
    keys = next(t for t in gguf.GGUFReader(weights.path).tensors if "attn_k" in t.name)
    source = tiny_model.tensors()["model.layers.0.self_attn.k_proj.weight"].astype("float32")
    rows = [head + row + half for head in (0, 16) for row in range(8) for half in (0, 8)]
    assert keys.tensor_type.name == quant
    assert np.allclose(gguf.dequantize(keys.data, keys.tensor_type), source[rows], atol=tolerance)
    assert list(weights.path.parent.rglob("*.safetensors")) == []


def test_an_interrupted_conversion_leaves_no_model_and_can_be_repeated(hub, tmp_path):
    def interrupt(report):
        if report.unit == "tensors" and report.done == 3 and not report.finished:
            raise KeyboardInterrupt

    hub.repos["a/tiny"] = tiny_model.repository()
    with pytest.raises(KeyboardInterrupt):
        fetch_weights("a/tiny", interrupt)
    assert [*tmp_path.rglob("*.gguf"), *tmp_path.rglob("*.partial")] == []
    before = downloads(hub)
    assert fetch_weights("a/tiny", ignore).path.is_file()
    assert downloads(hub) == before


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("missing.gguf", "no model file at .*missing.gguf"),
        ("just words", "names no model"),
        ("a/absent", "a/absent: the hub answered 403"),
        ("a/m:Q2_K", "found Q4_K_M, Q8_0"),
        ("a/tiny:Q4_K_M", "Q8_0 or Q4_0"),
        ("a/bert", "architecture is bert"),
        ("a/scaled", "rotary"),
        ("a/odd", "no_rope_layer_interval is not 4"),
        ("a/empty", "neither GGUF files nor safetensors"),
    ],
)
def test_an_unusable_model_is_refused_before_any_big_download(hub, spec, message):
    hub.repos |= {
        "a/m": QUANTISED,
        "a/tiny": tiny_model.repository(),
        "a/bert": tiny_model.repository(model_type="bert"),
        "a/scaled": tiny_model.repository(rope_scaling={"rope_type": "llama3"}),
        "a/odd": tiny_model.repository(model_type="smollm3", no_rope_layer_interval=2),
        "a/empty": {"README.md": b"hello"},
    }
    with pytest.raises(ModelError, match=message):
        fetch_weights(spec, ignore)
    assert all(path.endswith(".json") for path in downloads(hub))


def test_a_file_is_named_by_its_absolute_path(tmp_path):
    (tmp_path / "mine.gguf").touch()
    assert fetch_weights("mine.gguf", ignore).name == str(tmp_path / "mine.gguf")


def test_a_missing_extra_is_named_before_anything_is_downloaded(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(MissingExtraError, match=r"\[local\]"):
        fetch_weights("", ignore)
    assert hub.requests == []
