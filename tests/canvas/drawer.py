"""The owner at the canvas."""

from playwright.sync_api import expect

from tests.pages.visitor import Visitor

_WIRES = ".world > .scene > .wires > .wire"


class Drawer(Visitor):
    def show(self, graph):
        self.file = self.server.park.workspaces / f"{graph}.py"
        self.open(f"/graphs/{graph}/canvas")
        self.frame, self.panel = self.page.locator(".frame"), self.page.get_by_label("Selected node")

    @property
    def source(self):
        return self.file.read_text(encoding="utf-8")

    def box(self, name):
        return self.page.locator(f'.box[data-id="{name}"]')

    def outlet(self, name, port=""):
        return self.box(name).locator(f'> .port.out[data-port="{port}"]')

    def inlet(self, name, slot=0):
        return self.box(name).locator(f'> .port.in[data-port="{slot}"]')

    def wire(self, source, target):
        return self.page.locator(f'{_WIRES}[data-source="{source}"][data-target="{target}"]')

    def select(self, name):
        self.box(name).locator("> .head strong").click()

    def pick(self, type, name):
        """From the open palette."""
        self.page.get_by_role("option", name=type, exact=True).click()
        expect(self.box(name)).to_be_focused()

    def drag(self, start, end=None):
        """Without an `end`, to open ground."""
        self.press("Fit")
        start.hover()
        self.page.mouse.down()
        if end:
            end.hover()
        else:
            self.frame.hover(position={"x": 400, "y": 60})
        self.page.mouse.up()

    def click_wire(self, source, target):
        middle = """(path) => {
            const { x, y } = path.getPointAtLength(path.getTotalLength() / 2);
            return new DOMPoint(x, y).matrixTransform(path.getScreenCTM()).toJSON();
        }"""
        point = self.wire(source, target).locator(".grip").evaluate(middle)
        self.page.mouse.click(point["x"], point["y"])

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def is_in(self, name, state, line=""):
        expect(self.box(name)).to_have_attribute("data-state", state)
        expect(self.box(name).locator("> .line")).to_contain_text(line)
