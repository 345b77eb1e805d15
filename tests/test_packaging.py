import configparser
import re
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def test_every_package_is_listed():
    found = (ROOT / "research_assistant").rglob("__init__.py")
    packages = {".".join(path.parent.relative_to(ROOT).parts) for path in found}
    assert set(SETUP["options"]["packages"].split()) == packages | {"research_assistant.data"}


def test_every_data_file_is_shipped():
    folders = {"research_assistant": "research_assistant", "research_assistant.data": "data"}
    for package, folder in folders.items():
        patterns = SETUP["options.package_data"][package].replace("**/", "").split(", ")
        for path in (ROOT / folder).rglob("*.*"):
            if path.is_file() and path.suffix not in (".py", ".pyc"):
                assert any(fnmatch(path.name, pattern) for pattern in patterns), path


@pytest.mark.parametrize("client", ["anthropic", "google-genai", "ollama"])
def test_the_pins_leave_room_for_each_providers_client(client):
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(.+)", (ROOT / "constraints.txt").read_text()))
    needs = map(Requirement, metadata.requires(f"langchain-{client}"))
    assert pins[f"langchain-{client}"] == metadata.version(f"langchain-{client}")
    assert all(pins[need.name] in need.specifier for need in needs if need.name in pins)
