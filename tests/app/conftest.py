from contextvars import copy_context

import pytest

from research_assistant.display.translation import page_language
from tests.app.running import App, Visitor


@pytest.fixture
def flags(server, sample, home):
    return {"workspace": sample, "home": home, "model": "scripted", "base_url": server.url}


@pytest.fixture
def app(flags):
    """The real command, for Chromium."""
    running = App(flags)
    yield running
    running.stop()


@pytest.fixture
def visitor(flags):
    """The same site in this process, which is much quicker where no script is needed."""
    made = Visitor(flags)
    yield made
    made.site.close()


@pytest.fixture
def in_page():
    """Calls a function as a request in some language would."""

    def call(language, function, *arguments):
        context = copy_context()
        context.run(page_language.set, language)
        return context.run(function, *arguments)

    return call
