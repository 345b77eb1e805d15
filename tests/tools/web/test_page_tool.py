import gzip
import re
import threading
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from research_assistant.errors import ToolError
from research_assistant.sample import copy_sample
from research_assistant.tools.web import download
from research_assistant.tools.web.guard import HostGuard
from research_assistant.tools.web.tool import PageTool
from tests.documents.samples import pdf

HTML = {"Content-Type": "text/html"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers["Host"].partition(":")[0] + self.path)
        if self.path == "/silent":
            self.server.finished.wait()
            return
        status, headers, body = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.seen, server.finished = {}, [], threading.Event()
        server.url = f"http://lab.test:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def make(context):
    def make(**changes):
        changed = replace(context, **{"allow_hosts": ("lab.test",), **changes})
        return PageTool(context=changed, resolver=lambda host: ["127.0.0.1"])

    return make


def test_a_redirected_compressed_page_is_read_from_the_checked_address(site, make):
    headers = {"Content-Type": "text/html; charset=gbk", "Content-Encoding": "gzip"}
    site.pages["/old"] = (302, {"Location": "/new"}, b"")
    site.pages["/new"] = (200, headers, gzip.compress("<title>T</title><p>你好".encode("gbk")))
    url = site.url.replace("//", "//me:password@")
    assert make().invoke(f"{url}/old") == f"T ({site.url}/new)\n你好"
    assert site.seen == ["lab.test/old", "lab.test/new"]


@pytest.mark.parametrize(("offline", "reason"), [(True, "offline"), (False, "private or local")])
def test_a_host_that_is_not_allowed_is_refused_even_after_a_redirect(site, make, offline, reason):
    other = site.url.replace("lab", "other")
    site.pages["/"] = (302, {"Location": other}, b"")
    assert reason in make(offline=offline).invoke(other)
    assert reason in make(offline=offline).invoke(site.url)
    assert site.seen == ["lab.test/"]


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "10.1.2.3", "169.254.7.7", "::1", "fe80::1", "::ffff:10.1.2.3"]
)
def test_the_guard_judges_what_the_resolver_says(address):
    guard = HostGuard(offline=False, allow_hosts=("lab.test:81",), resolver=lambda host: [address])
    assert guard.find_addresses(httpx.URL("http://lab.test:81")) == [address]
    with pytest.raises(ToolError, match="private or local"):
        guard.find_addresses(httpx.URL("http://lab.test"))


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, {}, b""), "404 Not Found"),
        ((302, {"Location": "/"}, b""), "redirects more than"),
        ((302, {"Location": "ftp://lab.test/a"}, b""), "Only http(s)"),
        ((200, HTML, b"<body><script>draw()</script></body>"), "has no text"),
        ((200, {}, b"\x89PNG"), "an image"),
        ((200, {"Content-Length": "5000"}, b""), "download limit"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 5000)), "download limit"),
    ],
)
def test_a_failure_names_its_cause(site, make, monkeypatch, reply, cause):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    site.pages["/"] = reply
    assert cause in make().invoke(site.url)


def test_a_silent_server_is_given_up(site, make):
    assert "in time" in make(timeout=0.2).invoke(f"{site.url}/silent")


def test_reading_on_does_not_fetch_again(site, make):
    site.pages["/"] = (200, {}, b"word " * 80 + b"END")
    tool = make(max_chars=400)
    offset = int(re.search(r"offset=(\d+)", tool.invoke(site.url))[1])
    assert tool.invoke({"url_or_filepath": site.url, "offset": offset}).endswith("END")
    assert len(site.seen) == 1


def test_a_saved_page_gives_its_main_text(make, folder):
    text = make().invoke(str(copy_sample(folder) / "pages/agent_patterns.html"))
    assert text.startswith("Three patterns for agents (pages/agent_patterns.html)")
    assert "| ReAct | yes | no |" in text
    assert "mailing list" not in text


@pytest.mark.parametrize("form", [str, lambda path: path.as_uri()])
def test_a_local_path_obeys_the_workspace_rule(make, tmp_path, form):
    (tmp_path / "private.html").write_text("<p>SECRET</p>")
    assert "outside the workspace" in make().invoke(form(tmp_path / "private.html"))


@pytest.mark.parametrize("label", ["application/pdf", "application/octet-stream", "text/html"])
def test_a_url_that_is_a_pdf_is_read_and_searched_by_page(site, make, label):
    headers = {"Content-Type": label, "Content-Encoding": "deflate"}
    site.pages["/"] = (200, headers, zlib.compress(pdf("filler " * 200, "Bees dance.")))
    tool = make(max_chars=600)
    assert "page 1\nfiller" in tool.invoke(site.url)
    assert "page 2\nBees dance." in tool.invoke({"url_or_filepath": site.url, "query": "bee"})
    assert len(site.seen) == 1
