"""The page under test: served by the real command, or visited without a browser."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import wait
from contextvars import copy_context

from bs4 import BeautifulSoup
from playwright.sync_api import expect

from research_assistant.app.access import Access
from research_assistant.app.server import create_app
from research_assistant.app.site import Site
from tests.ports import free_port, wait_for

expect.set_options(timeout=60_000)


class App:
    def __init__(self, flags):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "research_assistant", "app", "--offline"]
        for name, value in (flags | {"port": self.port}).items():
            self.command += [f"--{name.replace('_', '-')}", str(value)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        printed = next(line for line in self.process.stderr if "?token=" in line)
        self.address = printed.split()[-1]
        threading.Thread(target=sys.stderr.writelines, args=[self.process.stderr]).start()
        wait_for(self.port, self.process)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(60)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()


class Visitor:
    def __init__(self, flags):
        self.site = Site(flags | {"offline": True})
        self.access = Access(8501, self.site.settings.home)
        self.client = create_app(self.site, self.access).test_client()
        self.language = "en"
        self.get("/studies", token=self.access.token)

    def get(self, address, /, **arguments):
        return self._open("GET", address, arguments)

    def post(self, address, form=None, /, **arguments):
        return self._open("POST", address, arguments, data=form)

    def read(self, address, /, **arguments):
        """A screen's `main` element."""
        response = self.get(address, **arguments)
        main = BeautifulSoup(response.text, "lxml").main
        assert response.status_code == 200, main.text
        return main

    def wait(self):
        """Wait until all work has ended."""
        wait([work.future for work in self.site.works.select("").values()])

    def _open(self, method, address, arguments, **more):
        # A request sets the page's language, which must not reach other tests.
        more |= {"method": method, "headers": {"Accept-Language": self.language}}
        more |= {"query_string": arguments} if arguments else {}
        return copy_context().run(self.client.open, address, **more)


def read_words(element):
    return " ".join(element.text.split())


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page, label, within=None):
    """The bytes of an entry of the Download menu."""
    within = within or page
    within.locator(".menu > summary", has_text="Download").last.click()
    with page.expect_download() as started:
        within.get_by_role("link", name=label, exact=True).click()
    return started.value.path().read_bytes()
