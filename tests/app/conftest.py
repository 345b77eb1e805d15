import pytest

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
