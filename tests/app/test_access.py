"""Who may use the page."""

import os
import subprocess

import httpx
import psutil

from research_assistant.app.access import Access
from research_assistant.app.server import create_app


def test_only_the_owner_is_served_and_only_on_loopback(app, server):
    with httpx.Client(base_url=app.url, trust_env=False) as owner:
        first = owner.get(app.address)
        assert "frame-ancestors 'none'" in first.headers["content-security-policy"]
        assert owner.post("/work/dismiss?key=a", headers={"Origin": app.url}).status_code == 200
        for header in ({"Origin": server.origin}, {"Origin": "null"}, {"Host": "rebound.invalid"}):
            assert owner.post("/work/dismiss?key=a", headers=header).status_code == 403
    for route in ("/", "/?token=", "/?token=wr%C3%B6ng", "/library", "/static/page.js", "/none"):
        refused = httpx.get(app.url + route, trust_env=False)
        assert refused.status_code == 403 and "token" in refused.text
        assert "set-cookie" not in refused.headers
    listening = psutil.Process(app.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    second = subprocess.run(app.command, capture_output=True, text=True)
    assert second.returncode == 2 and "--port" in second.stderr


def test_the_address_on_the_browsers_command_line_works_once(visitor):
    app, address = visitor.client.application, f"/studies?token={visitor.access.single_use}"
    visitor.client = app.test_client()
    assert visitor.get(address).status_code == visitor.get("/studies").status_code == 200
    visitor.client = app.test_client()
    assert visitor.get(address).status_code == 403


def test_a_restart_ends_the_token_and_after_a_week_the_cookie(visitor, home):
    def restart():
        visitor.client.application = create_app(visitor.site, Access(8501, home))

    restart()
    assert visitor.get("/studies").status_code == 200
    os.utime(home / "page" / "cookie", (0, 0))
    restart()
    assert visitor.get("/studies", token=visitor.access.token).status_code == 403


def test_the_language_is_the_browsers_until_it_is_switched(visitor):
    visitor.language = "fr, zh-TW;q=0.9, en;q=0.8"
    assert visitor.read("/studies").h1.text == "研究"
    visitor.post("/language", {"language": "en"})
    assert visitor.read("/studies").h1.text == "Studies"
