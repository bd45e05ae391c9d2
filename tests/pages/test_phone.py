"""The pages at 390 px."""

from playwright.sync_api import expect

from tests.channels.chatting import add_settings
from tests.channels.services import Weixin
from tests.coding.repos import new_repo, task
from tests.media import vendors
from tests.notebooks import write_graph
from tests.sidecar.server import waits_for
from tests.system import wait_until

RECORD_A_VIDEO = """async () => {
  const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
  const recorder = new MediaRecorder(canvas.captureStream()), pieces = [];
  recorder.ondataavailable = ({ data }) => data.size && pieces.push(data);
  recorder.start(50);
  while (pieces.length < 3) {
    pen.fillRect(Math.random() * 300, 0, 9, 9);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((done) => ((recorder.onstop = done), recorder.stop()));
  return [...new Uint8Array(await new Blob(pieces).arrayBuffer())];
}"""


def test_a_chat_streams_takes_files_and_says_where_a_message_goes(phone, server, model):
    save = "saved = SaveFile(writer, file_path='notes', file_name='note.txt')"
    write_graph("topic = Trigger('x')", "writer = Agent(topic)", save, name="notes")
    phone.open("/")
    phone.follow("notes", "writer")
    phone.sees("Flows on to saved, which can change things outside.")
    phone.field("Only this node").check()
    phone.sees("A message stays in this node.")
    phone.say("<b>slowly</b>")
    phone.sees("This is my reply")
    phone.misses("reply to:")
    model.gate.set()
    replies = phone.main.get_by_role("article", name="assistant")
    expect(replies).to_have_text("This is my reply to: <b>slowly</b>")
    assert server.get("/api/runs", graph="notes")["runs"][0]["nodes"].get("saved", {}).get("status") != "done"

    phone.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    replies.get_by_label("Copy message").click()
    phone.is_told("Copied")
    with phone.page.expect_download() as saving:
        replies.get_by_label("Save message").click()
    copied = phone.page.evaluate("navigator.clipboard.readText()")
    assert saving.value.path().read_text() == copied == "This is my reply to: <b>slowly</b>"
    replies.get_by_label("Delete message").click()
    phone.press("Delete")
    expect(replies).to_have_count(0)

    phone.field("Only this node").uncheck()
    attached = {"name": "清单.txt", "mimeType": "text/plain", "buffer": b"two eggs"}
    phone.main.locator("input[type=file]").set_input_files(attached)
    phone.say("Read this")
    expect(replies).to_contain_text("two eggs")
    expect(phone.main.get_by_role("link", name="清单.txt")).to_be_visible()
    wait_until(lambda: any("two eggs" in file.read_text() for file in server.park.root.glob("notes/*.txt")))
    phone.press("Clear memory")
    expect(phone.page.get_by_role("dialog")).to_be_visible()
    phone.press("Clear memory")
    phone.sees("No messages yet.")


def test_it_installs_opens_offline_and_catches_up(phone, server):
    write_graph("talk = Agent('x')", name="sleepy")
    page, context = phone.page, phone.page.context
    problems = context.new_cdp_session(page).send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {problem["errorId"] for problem in problems} <= {"in-incognito"}
    page.evaluate("navigator.serviceWorker.ready")
    phone.open("/graphs/sleepy/nodes/talk")
    phone.sees("No messages yet.")

    sleep = """(hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(sleep, True)
    server.run("sleepy", node="talk", input="meanwhile")
    phone.misses("meanwhile")
    context.set_offline(True)
    page.evaluate(sleep, False)
    expect(page.get_by_text("No connection.")).to_be_visible()
    phone.say("from a tunnel")
    phone.sees("Not sent.")
    context.set_offline(False)
    phone.sees("reply to: meanwhile")
    phone.press("Send again")
    phone.sees("reply to: from a tunnel")
    assert len(server.get("/api/runs", graph="sleepy")["runs"]) == 2

    context.set_offline(True)
    page.goto(server.url)
    phone.sees("AgentPark does not answer.")
    context.set_offline(False)
    expect(phone.main.get_by_role("link", name="sleepy")).to_be_visible()


def test_runs_pause_stop_and_wait_in_the_inbox(phone, server, tmp_path):
    cells = ["tick = Clock('t', hours=1)", "first = slow(tick)", "ok = Approval(first, question='Ship it?')"]
    write_graph(*cells, "colour = Ask('Which colour?', after=first)", setup=waits_for(tmp_path / "go"), name="ship")
    phone.open("/graphs/ship")
    phone.press("Start graph")
    phone.sees("in 59 min")
    phone.press("Stop graph")
    expect(phone.button("Start graph")).to_be_visible()
    first = phone.main.locator("a.item", has_text="first")
    phone.press("Run")
    expect(first).to_contain_text("running")
    phone.press("Stop")
    expect(first).to_contain_text("cancelled")
    phone.press("Continue")
    expect(first).to_contain_text("running")
    phone.press("Pause")
    phone.sees("The run is paused.")
    (tmp_path / "go").touch()
    expect(first).to_contain_text("done")
    phone.misses("Ship it?")
    phone.press("Continue")

    inbox = phone.page.get_by_role("navigation", name="Main").get_by_role("link", name="Inbox")
    expect(inbox).to_have_text("Inbox2")
    inbox.click()
    phone.sees("Approvals, questions")
    phone.press("Approve")
    phone.fill(Your_answer="teal")
    phone.press("Answer")
    phone.sees("Nothing waits for you.")
    id = server.get("/api/runs", graph="ship")["runs"][0]["id"]
    wait_until(lambda: server.rest(id)["status"] == "done")
    assert server.rest(id)["nodes"]["colour"]["text"] == "teal"


def test_a_webhook_gives_its_address_and_a_crashed_step_is_retried_from_the_inbox(phone, server, tmp_path):
    crashes_once = f"""
        import os, pathlib
        @node
        def deliver(text: str):
            if not (mark := pathlib.Path({str(tmp_path / "tried")!r})).exists():
                mark.touch()
                os._exit(1)
            return text
    """
    write_graph("hook = Webhook()", "sent = deliver(hook)", setup=crashes_once, name="crash")
    phone.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    phone.open("/graphs/crash")
    phone.press("Start graph", "Copy address")
    phone.is_told("Copied")
    id = server.stranger.post(phone.page.evaluate("navigator.clipboard.readText()"), content="parcel").json()["id"]
    phone.open("/inbox")
    phone.sees("Outcome unknown")
    phone.press("Retry")
    phone.misses("Outcome unknown")
    wait_until(lambda: server.rest(id)["nodes"]["sent"]["text"] == "parcel")


def test_a_coding_task_is_reviewed_followed_up_and_merged(phone, server):
    repo = new_repo(server.park.root / "shop")
    script = "echo thinking >&2; echo two > readme.txt; tail -1 | grep -x Again > more; echo Did it"
    cells = [task("work", script, repo="shop"), "ok = Approval(work)", task("other", "touch x; echo Hm", repo="shop")]
    write_graph(*cells, name="coding")
    server.run("coding")
    phone.open("/graphs/coding/nodes/work")
    card = phone.main.locator("agentpark-card")
    added, removed = (card.locator(f".line[data-kind={kind}]") for kind in ("added", "removed"))
    expect(added).to_have_text("+two")
    assert len({line.evaluate("line => getComputedStyle(line).color") for line in (added, removed)}) == 2
    card.locator("summary", has_text="Log").click()
    phone.sees("thinking")
    phone.press("Reject")
    phone.misses("Approval needed")
    phone.say("Again")
    expect(added).to_have_text(["+Again", "+two"])
    phone.press("Approve")
    phone.misses("Approval needed")
    phone.press("Merge", "Merge")
    phone.sees(", merged")
    assert (repo / "more").read_text() == "Again\n"
    phone.open("/graphs/coding/nodes/other")
    phone.press("Discard", "Discard")
    phone.sees(", discarded")
    assert not (repo / "x").exists()


def test_generated_media_shows_progress_plays_and_downloads(phone, server):
    with vendors.FileHost() as host, vendors.Ark(host) as ark, vendors.Rodin(host) as rodin:
        host.files["a.mp4"] = bytes(phone.page.evaluate(RECORD_A_VIDEO))
        ark.install(server.park).state = "running"
        rodin.install(server.park)
        write_graph("clip = VideoGeneration('a walk')", "chair = ModelGeneration('a chair')", name="media")
        phone.open("/graphs/media")
        phone.press("Run")
        phone.follow("clip")
        phone.sees("The task is running")
        ark.state = "done"
        video = phone.main.locator("video")
        assert video.evaluate("async video => (video.muted = true, await video.play(), video.videoWidth)") == 300
        phone.open("/graphs/media/nodes/chair")
        assert phone.main.locator(".gallery img").evaluate("async image => (await image.decode(), image.width)") > 0
        with phone.page.expect_download() as saving:
            phone.main.get_by_role("link", name=".glb").click()
        assert saving.value.path().read_bytes() == vendors.MODEL


def test_weixin_logs_in_by_qr_code_and_pairs_senders(phone, server):
    with Weixin() as weixin:
        add_settings(server.park, "channels.weixin", base_url=weixin.url)
        weixin.scans = ["need_verifycode"]
        phone.page.get_by_role("link", name="Settings").click()
        phone.follow("Channels")
        account = phone.main.get_by_role("region", name="Weixin")
        account.get_by_role("button", name="Log in").click()
        expect(phone.front.get_by_role("img", name="QR code")).to_be_visible()
        phone.fill(The_digits_shown_on_the_phone="1234")
        phone.press("Continue")
        expect(account).to_contain_text(weixin.owner)
        assert weixin.token not in phone.page.content() + str(server.get("/api/channels"))
    phone.press("Pair a sender", "Pair")
    phone.sees("/pair ")
    phone.press("Close", "Pair a sender")
    phone.field("Sender's id").fill("@friend")
    phone.press("Pair")
    phone.sees("is not a sender's id")
    phone.field("Sender's id").fill("friend@im.wechat")
    phone.press("Pair", f"Unpair {weixin.owner}", "Unpair")
    expect(account.locator("code")).to_have_text(["friend@im.wechat"])
    phone.press("Log out", "Log out")
    expect(account.get_by_role("button", name="Log in")).to_be_visible()
