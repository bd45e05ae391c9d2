"""What an edit runs, and what it leaves stale."""

import subprocess
import sys

from playwright.sync_api import expect

from agentpark.store import Store
from tests.notebooks import write_graph


def agent(number, prompt=None):
    return f"a{number} = Agent(a{number - 1}, system_prompt='{prompt or f'p{number}'}')"


def test_editing_one_of_five_agents_makes_one_call(park, model, open_notebook):
    graph = write_graph("a0 = Trigger('x')", *map(agent, range(1, 6)), "loud = Append(a2, text='!')")
    graph.run()
    notebook = open_notebook(graph)
    notebook.expect("a5", "done")
    assert len(model.requests) == 5

    notebook.edit("'p2'", agent(2, "new"))
    notebook.expect("loud", "done", "new(p1(x))!")
    for name in ("a3", "a4", "a5"):
        notebook.expect(name, "stale", "p2(p1(x))")
    assert len(model.requests) == 6
    assert len(model.requests[-1].messages) == 2  # the re-run replaced its turn, and did not see it

    notebook.press("run", "a3")
    notebook.expect("a3", "done", "p3(new(")
    notebook.press("pin", "a4")
    notebook.expect("a4", "done", "pinned")
    notebook.expect("a5", "done")
    notebook.press("unpin", "a4")
    expect(notebook.bar).to_contain_text("Run 2 stale")
    notebook.press("run_stale")
    notebook.expect("a5", "done", "p5(p4(p3(new(p1(x)))))")
    assert [request.system for request in model.requests[5:]] == ["new", "p3", "p4", "p5"]
    assert [len(request.messages) for request in model.requests[5:]] == [2] * 4

    notebook.press("pin", "a1")
    notebook.expect("a1", "done", "pinned")
    notebook.send("a0", "y")
    notebook.until(lambda: len(model.requests) == 13)
    notebook.expect_run("done")
    assert "p1(x)" in model.requests[-1].text
    assert graph.run("z")["a1"].text == "p1(z)"  # a pin holds only for this notebook's own runs
    graph.run("cut \ud83d")
    notebook.expect("a0", "done", "cut ?")


def test_sliders_wake_ups_and_external_nodes_never_spend(park, model, open_notebook):
    graph = write_graph(
        "word = mo.ui.text('cat', label='word')\nword",
        "pet = Echo(word.value, prefix='a ')",
        "clock = Agent(f'{pet.text} at {time.time()}', history=0)\nmo.plain_text(clock.text[:11])",
        "each = Map([1, 2], body=lambda n: Agent(pet, system_prompt=str(n)))",
        "saved = SaveFile(pet, file_path='out', file_name='one')",
        setup="import time",
    )
    notebook = open_notebook(graph)
    notebook.expect("pet", "done", "a cat")
    notebook.press("run")
    notebook.shows("reply(a cat")
    notebook.expect("each", "done", "2 of 2")
    notebook.expect("clock", "done")

    field = notebook.page.get_by_role("textbox", name="word", exact=True)
    field.fill("dog")
    field.press("Enter")
    notebook.expect("pet", "done", "a dog")
    for name in ("clock", "each", "saved"):
        notebook.expect(name, "stale")
    notebook.edit("file_name", "saved = SaveFile(pet, file_path='out', file_name='two')")
    notebook.edit(
        "time.time()", "clock = Agent(f'{pet.text} @ {time.time()}', history=0)\nmo.plain_text(clock.text[:11])"
    )
    notebook.shows("reply(a dog")
    notebook.expect("clock", "done")
    notebook.expect("saved", "stale", "writes a file")
    assert len(model.requests) == 4
    assert [path.name for path in (park.root / "out").iterdir()] == ["one.md"]

    notebook.press("run_stale")
    notebook.expect("each", "done", "2(a dog)")
    notebook.expect("saved", "done")
    assert (park.root / "out/two.md").read_text().strip() == "a dog"
    assert len(model.requests) == 6


def test_editing_renaming_or_deleting_a_running_cell_ends_its_work(park, model, gate, open_notebook):
    graph = write_graph(
        "topic = Trigger('x')",
        "one = Agent(topic, system_prompt='slow 1')",
        "two = Agent(topic, system_prompt='slow 2')",
    )
    store = Store.of(park)
    notebook = open_notebook(graph)
    notebook.press("run")
    notebook.expect("one", "running", "first words")
    notebook.expect("two", "running", "first words")  # branches overlap, and the kernel is free

    notebook.edit("slow 1", "one = Agent(topic, system_prompt='slow 3')")
    notebook.until(lambda: len(model.requests) == 3)
    whole = store.runs.newest(edits=False)[0]
    notebook.until(lambda: store.steps.get(whole.key, "one").status == "cancelled")
    assert store.steps.get(whole.key, "two").status == "running"

    notebook.edit("slow 3", "renamed = Agent(topic, system_prompt='fast')")
    notebook.expect("renamed", "done", "fast(x)")
    notebook.delete("slow 2")
    notebook.until(lambda: not store.runs.unfinished())
    assert store.runs.by_key(whole.key).status == "cancelled"


def test_a_past_failure_is_inspected_mended_and_continued(park, model, open_notebook):
    graph = write_graph(
        "topic = Trigger('x')",
        "draft = Agent(topic, history=0)",
        "mo.plain_text(f'saw {draft.text}')",
        "@node(effect='paid')\ndef parse(text: str):\n    assert 'night' not in text, 'no nights'\n    return text",
        "parsed = parse(draft)",
    )
    failed = graph.run("night")
    graph.run("day")
    notebook = open_notebook(graph)
    notebook.shows("saw reply(day)")
    notebook.bar.get_by_label("Past runs").select_option(failed.id)
    notebook.shows("saw reply(night)")
    notebook.bar.get_by_label("Past runs").select_option("")
    notebook.shows("saw reply(day)")
    notebook.page.goto(f"{notebook.page.url}{'&' if '?' in notebook.page.url else '?'}run={failed.id}")
    notebook.shows("saw reply(night)")
    notebook.expect("parsed", "failed", "no nights")
    line = graph.path.read_text().splitlines().index("    assert 'night' not in text, 'no nights'") + 1
    notebook.expect("parsed", "failed", f"line {line}")

    notebook.edit("no nights", "@node(effect='paid')\ndef parse(text: str):\n    return text + ' ok'")
    expect(notebook.page.locator(".cm-content", has_text="no nights")).to_have_count(0)
    notebook.press("continue")
    notebook.expect("parsed", "done", "reply(night) ok")
    assert failed.wait().status == "done"
    assert len(model.requests) == 2


def test_a_run_from_the_cli_shows_as_it_goes(park, model, gate, open_notebook):
    graph = write_graph(
        "topic = Trigger('x')",
        "draft = Agent(topic)",
        "name = Ask(f'Who gets {len(draft.text)} letters?')",
        "mo.plain_text(f'for {name.text}')",
    )
    notebook = open_notebook(graph)
    with subprocess.Popen([sys.executable, "-m", "agentpark", "run", "flow", "slow"], stdin=subprocess.DEVNULL):
        notebook.expect("draft", "running", "first words")
        notebook.page.reload()
        notebook.expect("draft", "running", "first words")
        gate.set()
    notebook.card("name").get_by_label("Your answer").fill("Ann")
    notebook.card("name").get_by_role("button", name="Answer").click()
    notebook.shows("for Ann")
