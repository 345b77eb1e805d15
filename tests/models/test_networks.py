"""The models' clients behind a proxy, and behind a private certificate authority."""

import datetime
import ipaddress
import os
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from research_assistant.errors import ModelError
from tests.chat_server import says
from tests.proxy import Proxy

EACH_CLIENT = pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("openai", "gpt-4o"),
        ("azure", "mine"),
        ("anthropic", "anthropic:claude-haiku-4-5"),
        ("gemini", "google_genai:gemini-3.5-flash"),
        ("ollama", "ollama:qwen3"),
    ],
)


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "CERT_FILE")):
            monkeypatch.delenv(name)


@pytest.fixture
def tls(tmp_path):
    """A server's TLS, with a certificate in `own.pem` that is its own authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Company"), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, form, serialization.NoEncryption())
    (tmp_path / "own.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem")
    return context


@EACH_CLIENT
def test_a_socks_proxy_carries_the_requests(serve, make, monkeypatch, pauses, provider, model):
    server, proxy = serve(provider), Proxy()
    server.script(says("Hi."))
    proxy.ports.add(int(server.origin.rpartition(":")[2]))
    for name, value in list(os.environ.items()):
        if value.startswith(server.origin):  # Only the proxy knows this name.
            monkeypatch.setenv(name, value.replace("127.0.0.1", "models.test"))
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    answer = make(model=model).ask("Hello")
    proxy.close()
    assert (answer.text, proxy.hosts) == ("Hi.", ["models.test"])


@EACH_CLIENT
def test_an_untrusted_certificate_is_named_and_can_be_trusted(
    serve, make, monkeypatch, tls, tmp_path, provider, model
):
    serve(provider, tls).script(says("Hi."))
    with pytest.raises(ModelError, match="certificate is not trusted"):
        make(model=model).ask("Hello")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert make(model=model).ask("Hello").text == "Hi."
