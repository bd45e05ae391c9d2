import pytest
from playwright.sync_api import expect

from agentpark.core.message import Data, Message, Meta, Text, ToolCall

APPROVAL = {"id": "r1", "kind": "approval", "question": "Publish?", "choices": ["approve", "reject"], "text": "a\r\nb"}
HOSTILE = (
    '<img src=x onerror="window.ran=1"><script>window.ran=1</script>\n\n'
    "[a](javascript:window.ran=1) [b](&#106;avascript:window.ran=1) ![c](http://127.0.0.1/c.png)"
)


def text(value):
    return [{"type": "text", "text": value}]


def resource(kind, url, name="a"):
    return {"type": "resource", "resource": {"uri": url, "kind": kind, "name": name}, "url": url}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def stream(page, offset, value):
    page.evaluate("e => card.stream(e)", {"path": "draft/turn", "channel": "text", "offset": offset, "text": value})


def test_parts_render_by_kind(page, show):
    rows = Data.of([{"n": n} for n in range(30)])
    parts = Message(Text("**a** &amp; b"), rows, ToolCall("1", "fetch"), Meta({"thinking": "hmm"})).to_json()
    show(parts=parts + [resource(kind, "/file") for kind in ("image", "audio", "video", "document")])
    expect(page.locator(".prose")).to_have_text("a & b")
    for selector in (".prose strong", ".gallery img", "audio", "video", "a.file[download]"):
        expect(page.locator(selector)).to_have_count(1)
    expect(page.locator("td")).to_have_count(20)
    page.get_by_text("Show more").click()
    expect(page.locator("td")).to_have_text([str(n) for n in range(30)])
    expect(page.get_by_text("hmm")).to_have_count(0)
    page.get_by_text("Thinking").click()
    expect(page.get_by_text("hmm")).to_be_visible()


def test_an_unknown_cost_is_never_zero(page, show):
    show(usage={"calls": 1, "cost": None})
    expect(page.locator(".facts")).to_have_text("cost unknown")


def test_every_text_field_is_inert(page, show):
    x = HOSTILE
    parts = [*text(x), {"type": "structured", "data": {x: x}}, {"type": "meta", "meta": {"thinking": x}}]
    parts += [resource(kind, "javascript:window.ran=1", x) for kind in ("image", "video", "file", "url")]
    requests = [{"id": x, "kind": x, "node": x, "question": x, "choices": [x], "parts": parts}]
    fields = dict.fromkeys(("name", "type", "refusal", "draft", "placeholder"), x)
    show(
        **fields,
        state="running",
        compose="chat",
        parts=parts,
        ports=[x],
        notices=[x],
        requests=requests,
        error=dict.fromkeys(("message", "file", "trace", "step"), x),
        stale={"reason": x, "changes": x},
        steps=[{"path": x, "type": x, "state": "done", "args": {x: x}, "text": x, "error": x}],
        conversation=[{"id": 1, "role": "user", "parts": parts}],
    )
    stream(page, 0, x)
    bar = {"graph": x, "state": "idle", "error": x, "nodes": [{"name": x, "type": x, "state": "idle"}]}
    page.evaluate("v => { bar.view = v }", bar | {"requests": requests, "runs": [{"id": x, "status": x}]})
    while (closed := page.locator("details:not([open]) > summary")).count():
        closed.first.click()
    expect(page.locator(".stream")).to_contain_text("<script>")
    expect(page.locator(".panel :is(img, script, video)")).to_have_count(0)
    assert set(page.locator("a").evaluate_all("all => all.map(a => a.href)")) == {"http://127.0.0.1/c.png"}
    assert page.evaluate("window.ran") is None


def test_actions_and_typing_survive_updates(page, show):
    view = {"compose": "chat", "requests": [APPROVAL], "actions": ["pin"]}
    show(**view)
    button(page, "Pin").click()
    button(page, "Edit text").click()
    button(page, "Reject").click()
    page.get_by_label("Edited text").fill("new")
    page.get_by_label("Comment").fill("ok")
    page.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"hi"})
    box = page.get_by_label("Message", exact=True)
    box.fill("hel")
    show(**view, state="running", parts=text("news"), notices=["Retrying"])
    page.keyboard.type("lo\n")
    expect(box).to_have_value("")
    button(page, "Approve").click()
    answer = {"action": "answer", "node": "draft", "request": "r1"}
    files = [{"name": "a.txt", "mime": "text/plain", "data": "aGk="}]
    assert page.evaluate("actions") == [
        {"action": "pin", "node": "draft"},
        answer | {"reply": "reject", "comment": ""},
        {"action": "send", "node": "draft", "text": "hello", "files": files},
        answer | {"reply": "approve", "text": "new", "comment": "ok"},
    ]
    show(**view, refusal="Busy")
    expect(box).to_have_value("hello")
    show(**view, readonly=True)
    expect(page.get_by_role("button")).to_have_count(0)


def test_streams_count_code_points_and_end_with_their_run(page, show):
    view = {"run": "1", "streams": [{"path": "draft/turn", "channel": "text", "offset": 0, "text": "😀a"}]}
    show(**view, state="running")
    stream(page, 2, "😀xx")
    stream(page, 3, "b")
    show(**view, state="cancelled")
    expect(page.locator(".stream")).to_have_text("😀a😀b")
    show(run="2", state="running")
    expect(page.locator(".stream")).to_have_count(0)


@pytest.mark.parametrize(
    ("start", "unit", "tag"),
    [("", "word word\n\n", "p"), ("", "word ", "p"), ("```\n", "word\n\n", "pre"), ("|a|\n|-|\n", "|word|\n", "td")],
)
def test_a_long_reply_is_whole_and_drawn_in_bounded_pieces(page, show, start, unit, tag):
    words = 10_000 if tag == "td" else 100_000
    reply = start + unit * (words // unit.count("word"))
    whole = f"""() => [...card.shadowRoot.querySelectorAll("{tag}")]
        .reduce((sum, e) => sum + e.textContent.split("word").length - 1, 0) === {words}"""
    show(state="running")
    page.evaluate(
        """async (text) => { for (let offset = 0; offset < text.length; offset += 9973) {
            card.stream({ path: "draft", channel: "text", offset, text: text.slice(offset, offset + 9973) });
            await new Promise(requestAnimationFrame);
        } }""",
        reply,
    )
    page.wait_for_function(whole, polling=100)
    page.evaluate("() => { window.first = card.shadowRoot.querySelector('.chunk') }")
    show(parts=text(reply))
    assert page.evaluate("first.isConnected")
    show()
    show(parts=text(reply))
    page.wait_for_function(whole, polling=100)
    assert page.locator(".chunk").evaluate_all("all => all.every(e => e.textContent.length < 4100)")


def test_the_run_bar(page, show):
    page.add_script_tag(url="/web.js?again", type="module")
    inner = {"name": "n1", "type": "Agent", "state": "running", "actions": ["stop"]}
    view = {
        "graph": "digest",
        "state": "running",
        "nodes": [{"name": f"n{n}", "type": "Agent", "state": "idle"} for n in range(120)],
        "edges": [{"source": f"n{n // 2}", "target": f"n{n}"} for n in range(1, 120)],
        "stale": 2,
        "actions": ["run_stale"],
        "runs": [{"id": "old", "status": "failed", "created": 1}],
        "cards": [inner],
    }
    page.evaluate("v => { bar.view = v; bar.stream('n1', { path: 'n1', offset: 0, text: 'early' }) }", view)
    button(page, "Run 2 stale").click()
    page.get_by_label("Past runs").select_option("old")
    page.locator("[data-name=n0]").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_text("early")).to_be_visible()
    button(page, "Stop").click()
    expected = [{"action": "run_stale"}, {"action": "pick", "run": "old"}, {"action": "stop", "node": "n1"}]
    assert page.evaluate("actions") == expected
