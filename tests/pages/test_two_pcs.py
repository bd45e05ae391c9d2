"""A second, empty park: its first visit, and then its use as a remote."""

from playwright.sync_api import expect

from tests.pages.visitor import WIDE, Visitor
from tests.sidecar.server import serving


def add_pc(visitor, address, token):
    visitor.press("Add a PC")
    visitor.fill(Address=address, Token=token, Name="Attic")
    visitor.press("Add")


def test_a_first_visit_streams_an_answer_and_another_pc_takes_over(phone, server, model, park, new_page):
    with serving(park) as other:
        newcomer = Visitor(new_page(**WIDE), other)
        newcomer.main.get_by_role("button", name="Ask a question").click()
        newcomer.field("Provider").select_option(label="Another server…")
        newcomer.fill(Name="mine", Address=model.base_url, Model="scripted")
        newcomer.press("Continue")
        newcomer.fill(Input="slowly now")
        newcomer.press("Run")
        newcomer.sees("This is my reply")
        newcomer.misses("reply to:")
        model.gate.set()
        newcomer.sees("reply to: slowly now")
        newcomer.page.close()

        phone.page.get_by_title("Choose a PC").click()
        add_pc(phone, other.url, "not-its-token")
        phone.sees("Attic refuses its token.")
        phone.press("Remove Attic", "Remove")
        add_pc(phone, other.url, other.token)
        phone.sees("online")
        phone.follow("Switch to Attic")
        expect(phone.page.get_by_title("Choose a PC")).to_have_text("Attic")
        phone.follow("chat", "answer")
        phone.sees("reply to: slowly now")
        phone.main.locator("input[type=file]").set_input_files(
            {"name": "a.txt", "mimeType": "text/plain", "buffer": b"far"}
        )
        phone.say("from afar")
        phone.sees("reply to: from afar")
        with phone.page.expect_download() as saving:
            phone.main.get_by_role("link", name="a.txt").click()
        assert saving.value.path().read_bytes() == b"far"
        assert len(other.get("/api/runs")["runs"]) == 2 and "chat" not in server.park.graph_ids()

        boot = other.get("/health")["boot"]
        phone.open("/settings/system")
        phone.press("Restart", "Restart")
        phone.is_told("Restarted")
        assert other.get("/health")["boot"] != boot
        expect(phone.page.get_by_text("No connection.")).to_be_hidden()
    expect(phone.page.get_by_text("No connection.")).to_be_visible()
    phone.page.get_by_title("Choose a PC").click()
    phone.press("Remove Attic", "Remove")
    expect(phone.page.get_by_title("Choose a PC")).to_have_text("This PC")
