import sys
from dataclasses import replace

import pytest

from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.tools.search.online import client
from research_assistant.tools.search.searcher import SERVICES
from tests.tools.search.services import EMPTY, Services


@pytest.fixture(autouse=True)
def services(isolated, monkeypatch):
    """Every service is on loopback and unpaced, and the real ddgs cannot be made."""
    server = Services()
    for name in EMPTY:
        language = "/{lang}" if name == "wikipedia" else ""
        monkeypatch.setenv(
            f"RESEARCH_ASSISTANT_{name.upper()}_URL", f"{server.url}/{name}{language}"
        )
    for name in ("TAVILY", "OPENALEX", "NCBI"):
        monkeypatch.setenv(f"{name}_API_KEY", "hush-hush")
    for name, service in SERVICES.items():
        monkeypatch.setitem(SERVICES, name, replace(service, interval=0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(client, "_LIMITERS", {})
    try:
        monkeypatch.setattr("ddgs.DDGS", None)
    except ImportError:
        monkeypatch.setitem(sys.modules, "ddgs", None)
    yield server
    server.close()


@pytest.fixture
def reports():
    return []


@pytest.fixture
def using(home, reports):
    """Opens a searcher on those back ends as the assistant would."""
    opened = []

    def open_with(*backends, **settings):
        loaded = Settings.load(search=backends or None, home=home, **settings)
        opened.append(Resources(reports.append).searcher(loaded))
        return opened[-1]

    yield open_with
    for searcher in opened:
        searcher.close()
