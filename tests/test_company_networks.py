"""Search, pages, the hub and PandoraBox behind a proxy and a private certificate authority."""

import datetime
import json
import os
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from langchain_core.load import dumpd
from langchain_core.prompts import PromptTemplate

from research_assistant.agents.prompt_hub import pull_prompt
from research_assistant.errors import ResearchAssistantError
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.tools.search.online.service import SearchAccess
from research_assistant.tools.search.searcher import Searcher
from research_assistant.tools.web.tool import PageTool
from tests.proxy import Proxy

ADDRESSES = {
    "127.0.0.1": "127.0.0.1",
    "known.test": "93.184.216.34",
    "inner.test": "10.1.2.3",
    "lab.test": "127.0.0.1",
}
REPLY = {
    "results": [{"url": "https://b.test/", "content": "Bees."}],
    "version": "1.0",
    "manifest": dumpd(PromptTemplate.from_template("Bees.")),
}


@pytest.fixture(autouse=True)
def closed_network(isolated, monkeypatch):
    """Names come from the table above, and nothing but this machine can be connected to."""
    look_up, connect = socket.getaddrinfo, socket.create_connection

    def from_table(host, *args, **kwargs):
        if host not in ADDRESSES:
            raise socket.gaierror(f"No host {host}")
        return look_up(ADDRESSES[host], *args, **kwargs)

    def here_only(address, *args, **kwargs):
        if ADDRESSES.get(address[0]) != "127.0.0.1":
            raise ConnectionRefusedError(f"No route to {address[0]}")
        return connect(address, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", from_table)
    monkeypatch.setattr(socket, "create_connection", here_only)
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "CERT_FILE", "CA_BUNDLE")):
            monkeypatch.delenv(name)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.agents.append(self.headers["User-Agent"])
        status, headers = self.server.pages.get(self.path, (200, {}))
        body = json.dumps(REPLY).encode()
        self.send_response(status)
        for header in {"Content-Length": len(body), "Connection": "close", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.agents = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def proxy(site, monkeypatch):
    server = Proxy()
    server.ports.add(site.server_port)
    monkeypatch.setenv("ALL_PROXY", f"http://me:proxy-word@{server.address}")
    yield server
    server.close()


@pytest.fixture
def authority(site, tmp_path):
    """The site speaks TLS, with a certificate that is its own authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Company"), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.DNSName("outside.test")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, public, private = serialization.Encoding.PEM, tmp_path / "ca.pem", tmp_path / "key.pem"
    public.write_bytes(certificate.public_bytes(pem))
    private.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    accept = site.get_request

    def accept_with_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    site.get_request = accept_with_tls
    return public


def fetch(url, home, allow_hosts=()):
    context = ToolContext(workspace=None, outputs=home / "outputs", allow_hosts=allow_hosts)
    return PageTool(context=context).invoke(url)


def search(url, home):
    environment = {"RESEARCH_ASSISTANT_TAVILY_URL": url, "TAVILY_API_KEY": "hush-hush"}
    return Searcher(["tavily"], None, home, access=SearchAccess(environment=environment)).search(
        "bees"
    )


CLIENTS = {
    "fetch": lambda url, home: fetch(url, home, allow_hosts=("127.0.0.1",)),
    "search": search,
    "hub": lambda url, home: pull_prompt("me/mine", home, {"LANGCHAIN_HUB_API_URL": url}),
    "pandorabox": lambda url, home: PandoraBox(url, "hush-hush").call("create", 60),
}


@pytest.fixture(params=CLIENTS)
def get(request, site, home):
    """What one of the clients makes of the site under that name: its reply, or the error."""

    def get_from(origin):
        try:
            return str(CLIENTS[request.param](f"{origin}:{site.server_port}", home))
        except ResearchAssistantError as error:
            return str(error)

    return get_from


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_host_that_only_the_proxy_can_find_is_reached(get, proxy, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    assert "Bees." in get("http://outside.test")
    assert set(proxy.hosts) == {"outside.test"}


def test_this_machine_is_reached_without_the_proxy(get, proxy):
    assert "Bees." in get("http://127.0.0.1")
    assert proxy.hosts == []


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_an_authority_is_named_until_it_is_trusted(get, proxy, authority, monkeypatch, variable):
    assert "certificate is not trusted (self-signed" in get("https://outside.test")
    monkeypatch.setenv(variable, str(authority))
    assert "Bees." in get("https://outside.test")


@pytest.mark.parametrize(("scheme", "cause"), [("http", "403"), ("socks4", "not an http")])
def test_a_failing_proxy_is_named_without_its_password(get, proxy, monkeypatch, scheme, cause):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:proxy-word@{proxy.address}")
    proxy.ports.clear()
    said = get("https://outside.test")
    assert f"the proxy {proxy.address}" in said and cause in said and "proxy-word" not in said


@pytest.mark.parametrize(
    "host",
    ["inner.test", "10.1.2.3", "[fe80::1]", "0x0a.0x010203", "wiki", "db.internal.", "nas.local"],
)
def test_a_private_host_is_refused_through_a_proxy_even_after_a_redirect(site, proxy, home, host):
    private = f"http://{host}:{site.server_port}/"
    site.pages["/away"] = (302, {"Location": private})
    assert "private or local" in fetch(private, home)
    assert "private or local" in fetch(f"http://known.test:{site.server_port}/away", home)
    assert proxy.hosts == ["known.test"]


def test_a_private_host_that_the_user_named_is_reached_directly(site, proxy, home):
    url = f"http://lab.test:{site.server_port}"
    assert "Bees." in fetch(url, home, allow_hosts=("lab.test",))
    assert PandoraBox(url, "hush-hush").call("create", 60) == REPLY
    assert proxy.hosts == []


def test_only_wikimedia_is_given_the_contact(site, proxy, home, monkeypatch):
    wikipedia = f"http://en.wikipedia.org:{site.server_port}"
    site.pages["/busy"] = (429, {})
    site.pages["/away"] = (302, {"Location": f"http://notwikipedia.org:{site.server_port}/"})
    assert "RESEARCH_ASSISTANT_CONTACT" in fetch(f"{wikipedia}/busy", home)
    monkeypatch.setenv("RESEARCH_ASSISTANT_CONTACT", "me@lab.test")
    assert "Bees." in fetch(f"{wikipedia}/away", home)
    assert ["(me@lab.test)" in agent for agent in site.agents] == [False, True, False]
