import pytest

from tests.app.trials import COLUMNS, reply, write_papers


@pytest.fixture
def sample(folder, server):
    server.otherwise = reply
    return write_papers(folder)


@pytest.fixture
def table(make):
    return make().extract(COLUMNS, name="t")
