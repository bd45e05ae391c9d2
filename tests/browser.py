"""Fixtures that drive the system's Chromium."""

import shutil
from urllib.parse import urlsplit

import pytest

from tests.system import skip_outside_ci

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@pytest.fixture(scope="module")
def browser():
    """Per module: Playwright's sync API keeps an event loop running in this thread, which breaks `asyncio.run`."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        skip_outside_ci("Chromium is not on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def blocked():
    """The URLs beyond loopback that pages asked for, and did not get."""
    return []


@pytest.fixture
def new_page(browser, blocked):
    """Opens a page as a visitor of its own, with Playwright's context options. An uncaught error fails the test."""
    contexts, errors = [], []

    def is_outside(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.hostname not in LOOPBACK

    def block(route):
        blocked.append(route.request.url)
        route.abort()

    def open_page(**options):
        context = browser.new_context(**options)
        contexts.append(context)
        context.route(is_outside, block)
        context.on("weberror", lambda event: errors.append(event.error.stack or event.error.message))
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not errors, "\n".join(errors)


@pytest.fixture
def page(new_page):
    return new_page()
