"""The owner at the sidecar's pages."""

import re

from playwright.sync_api import expect

PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
WIDE = {"viewport": {"width": 1440, "height": 900}}
expect.set_options(timeout=PATIENCE_MS)


class Visitor:
    """Logs in by a pairing link. Whatever it looks for is in the open dialog, or else in the main part."""

    def __init__(self, page, server):
        self.page, self.server, self.main = page, server, page.locator("main")
        page.set_default_timeout(PATIENCE_MS)
        page.goto(server.login_link())
        expect(page.get_by_role("heading", level=1)).to_have_text(_FIRST_PAGES)

    @property
    def front(self):
        return self.page.locator("dialog[open], body:not(:has(dialog[open])) main")

    def open(self, place):
        self.page.evaluate(_OPEN, place)

    def button(self, name):
        return self.front.get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).click()

    def follow(self, *starts):
        """Click the links whose names begin so."""
        for start in starts:
            self.front.get_by_role("link", name=re.compile(rf"^{re.escape(start)}\b")).click()

    def field(self, label):
        return self.front.get_by_label(label, exact=True)

    def fill(self, **values):
        for label, value in values.items():
            self.field(label.replace("_", " ")).fill(value)

    def say(self, text):
        self.fill(Message=text)
        self.press("Send")

    def sees(self, text):
        expect(self.front.get_by_text(text).filter(visible=True).first).to_be_visible()

    def misses(self, text):
        expect(self.front.get_by_text(text).filter(visible=True)).to_have_count(0)

    def is_told(self, text):
        expect(self.page.locator(".toast")).to_contain_text(text)


_FIRST_PAGES = re.compile("^(Graphs|Welcome to AgentPark)$")
_OPEN = """async (place) => {
  history.pushState(null, "", `#${place}`);
  await (await import("/router.js")).show();
}"""
