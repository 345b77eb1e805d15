from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from research_assistant.app.server import OwnerOnly, Tokens


def test_the_address_on_the_browsers_command_line_works_once():
    tokens = Tokens(8501)
    app, address = OwnerOnly(PlainTextResponse("Data"), tokens), f"/?token={tokens.single_use}"
    owner, other = (TestClient(app, "http://127.0.0.1:8501") for _ in range(2))

    assert owner.get(address).text == "Data"
    assert other.get(address).status_code == other.get("/").status_code == 403
    assert owner.get(address).text == owner.get("/media/a.png").text == "Data"
