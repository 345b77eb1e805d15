import os

import pytest

from research_assistant.network import find_proxy, is_loopback


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "host", ["localhost:80", "LOCALHOST.", "a.localhost", "127.0.0.2", "[::1]:1", "0.0.0.0"]
)
def test_this_machine_is_never_reached_through_a_proxy(monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test:3128")
    assert is_loopback(f"http://{host}/v1")
    assert find_proxy(f"http://{host}/v1") is None


@pytest.mark.parametrize("host", ["localhost.test", "127.0.0.1.test", "localhost@a.test"])
def test_a_name_that_only_looks_local_is_not(host):
    assert not is_loopback(f"http://{host}/")


def test_the_proxy_follows_the_scheme_and_no_proxy(monkeypatch):
    assert find_proxy("https://a.test") is None
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("ALL_PROXY", "socks://proxy.test:1080")
    monkeypatch.setenv("NO_PROXY", ".lab.test, b.test:8080")
    assert find_proxy("https://a.test") == "http://proxy.test:3128"
    assert find_proxy("http://b.test") == "socks5://proxy.test:1080"
    assert find_proxy("https://me:word@gpu.lab.test:8443/v1") is None
    assert find_proxy("http://b.test:8080") is None
