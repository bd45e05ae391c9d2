import os
from pathlib import Path

from playwright.sync_api import expect

from agentpark.service.packs.archive import read_pack
from tests.importing.original import write
from tests.packs.parks import packed
from tests.sidecar.server import serving

HOSTILE = "<img src=x onerror=alert(1)> Counts."


def test_the_library_page(park, maker, shelf, page):
    def press(name, where=page):
        where.get_by_role("button", name=name, exact=True).click()

    for name in ("first", "second"):
        write(park.providers / f"{name}.toml", 'base_url = "http://127.0.0.1:9/v1"\nmodel = "m"')
    packed(maker, "digest", shelf)
    packed(maker, "count", shelf, description=HOSTILE)
    dialog, installed = page.get_by_role("dialog"), page.locator("section", has_text="Installed").first
    expect.set_options(timeout=30_000)
    with serving(park) as server:
        page.goto(server.login_link())
        page.get_by_role("link", name="Library").first.click()
        press("Add a library")
        page.get_by_label("Folder or git repository").fill(str(shelf))
        press("Add")
        expect(page.get_by_text(HOSTILE)).to_be_visible()
        page.get_by_label("Search the libraries").fill("news")
        expect(page.get_by_text(HOSTILE)).to_be_hidden()

        press("Install digest 0.1.0")
        expect(dialog).to_contain_text("echo done")
        dialog.locator("summary", has_text="workspaces/wording.py").click()
        expect(dialog.get_by_text("BRIEF = 'Be brief. '")).to_be_visible()
        assert not park.graph_ids()
        page.get_by_label("Your provider for").select_option("second")
        press("Install", dialog)
        expect(installed).to_contain_text("digest")
        assert not (park.functions / "ran").exists()
        assert 'provider="second"' in (park.workspaces / "digest.py").read_text()

        packed(maker, "digest", shelf, version="2")
        press("Upgrade digest")
        expect(dialog).to_contain_text("You have 0.1.0")
        packed(maker, "digest", shelf, version="3")
        press("Install", dialog)
        expect(dialog).to_contain_text("has changed since it was shown")
        press("Cancel")

        press("Save an agent")
        dialog.get_by_label("Name").fill("Writer")
        press("Save")
        expect(dialog).to_contain_text("has a value only while the graph runs")
        press("Cancel")

        press("Make a pack")
        page.get_by_label("What to pack").select_option("skill:notes")
        press("Pack")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert read_pack(Path(download.value.path())).file_name == download.value.suggested_filename
        press("Close")

        press("Remove digest")
        press("Remove")
        expect(installed).to_contain_text("No pack is installed")
        press("Install")
        page.get_by_label("A pack's file").set_input_files(download.value.path())
        press("Look at it")
        expect(dialog).to_contain_text("Takes notes.")
        press("Install", dialog)
        expect(installed).to_contain_text("notes")
        assert os.listdir(park.skills) == ["notes"]
