"""What `doctor` says of a GPU."""

from itertools import islice
from types import SimpleNamespace

import pytest
import xllamacpp

from research_assistant.cli.diagnosis import diagnose
from research_assistant.events import ignore
from research_assistant.settings import Settings


@pytest.mark.parametrize("is_embedded", [True, False])
def test_an_idle_gpu_is_named_only_for_the_embedded_model(
    hub, server, tmp_path, monkeypatch, is_embedded
):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA RTX 4070\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    cpu = {"type": SimpleNamespace(name="GGML_BACKEND_DEVICE_TYPE_CPU")}
    monkeypatch.setattr(xllamacpp, "get_device_info", lambda: [cpu])
    model = {"model": "local"} if is_embedded else {"model": "m", "base_url": server.url}
    _, found = islice(diagnose(Settings.load(offline=True, **model), ignore), 2)
    assert (found.part, found.state) == ("gpu" if is_embedded else "database", "warning")
    assert ("RTX 4070 is idle" in found.detail and "pip install" in found.detail) == is_embedded
