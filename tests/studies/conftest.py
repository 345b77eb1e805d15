import pytest

from tests.studies.scripts import echo


@pytest.fixture
def echoing(server):
    """The server names the question in each answer."""
    server.otherwise = echo
    return server
