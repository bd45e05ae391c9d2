"""Serves notebooks with marimo's own commands, and drives their pages as a person would."""

import os
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect

from agentpark.core.processes import kill_tree
from tests.system import free_port, listens, wait_until

PATIENCE = 40_000  # ms; the machine may be busy
expect.set_options(timeout=PATIENCE)


@contextmanager
def serve(mode, path, *options):
    """Run `marimo edit` or `marimo run`, and give its process and address."""
    port = free_port()
    home = path.parent.parent / "home"
    command = [sys.executable, "-m", "marimo", mode, str(path), "--headless", "--no-token", "-p", str(port), *options]
    if mode == "edit":
        command += ["--skip-update-check", "--config", "runtime.auto_instantiate=true"]
    environment = os.environ | {name: str(home) for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")}
    with subprocess.Popen(command, env=environment, cwd=path.parent.parent, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: listens(port))
            yield process, f"http://127.0.0.1:{port}"
        finally:
            kill_tree(process.pid)


class NotebookPage:
    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        self.bar = page.locator("agentpark-run-bar > section.panel")
        expect(self.bar).to_be_visible()

    def card(self, name):
        return self.page.locator(f'agentpark-card > section.panel[aria-label^="{name} ("]')

    def expect(self, name, state, text=None):
        expect(self.card(name)).to_have_attribute("data-state", state)
        if text is not None:
            expect(self.card(name)).to_contain_text(text)

    def until(self, condition):
        """The page's requests get through only while Playwright is being called."""
        return wait_until(condition, pause=lambda seconds: self.page.wait_for_timeout(1000 * seconds))

    def expect_run(self, state):
        expect(self.bar).to_have_attribute("data-state", state)

    def shows(self, text):
        """A plain cell's output."""
        expect(self.page.locator(".output").get_by_text(text, exact=True).first).to_be_visible()

    def press(self, action, name=None):
        panel = self.card(name) if name else self.bar.locator("> .controls")
        panel.locator(f'button[data-action="{action}"]').click()

    def send(self, name, text):
        self.card(name).locator(".composer textarea").fill(text)
        self.card(name).get_by_role("button", name="Send").click()

    def _editor(self, containing):
        return self.page.locator(".cm-content", has_text=containing)

    def edit(self, containing, code):
        """Retype the cell that holds `containing`, and run it."""
        self._editor(containing).click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(code)
        self.page.keyboard.press("Control+Enter")

    def delete(self, containing):
        cell = self.page.locator(".marimo-cell", has=self._editor(containing))
        cell.hover()
        cell.get_by_test_id("delete-button").click()
