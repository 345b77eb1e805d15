import configparser
from fnmatch import fnmatch
from pathlib import Path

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
