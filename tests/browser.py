"""Fixtures for tests in Chromium."""

import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
    if not found:
        pytest.skip("Chromium is not on PATH.")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
