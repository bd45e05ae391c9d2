import json

import pytest

from agentpark import Run
from agentpark.cli import main
from agentpark.core.errors import Conflict, NotFound, UsageError
from agentpark.core.message import Message, Resource, Text
from agentpark.service.compare import Comparison
from agentpark.service.forks import fork, retry_from
from agentpark.service.timeline import Timeline
from agentpark.store.memory import MemoryKey
from tests.notebooks import write_graph

LOGGED = """
    from agentpark import Park
    @node
    def work(text: str, tag: str):
        root = Park.find().root
        with open(root / "log", "a") as log:
            log.write(tag)
        if (root / f"break {tag}").exists():
            raise OSError(f"{tag} is broken")
        return f"{text}>{tag}"
"""


def ran(park):
    log = park.root / "log"
    letters = "".join(sorted(log.read_text())) if log.exists() else ""
    log.unlink(missing_ok=True)
    return letters


@pytest.fixture
def diamond():
    cells = ["t = Trigger('x')", "a = work(t, tag='a')", "b = work(a, tag='b')", "c = work(a, tag='c')"]
    return write_graph(*cells, "plain = b.text.upper()", "d = work(MultiInput(plain, c), tag='d')", setup=LOGGED)


def test_a_retry_takes_its_results_from_that_run_and_not_from_the_last(park, diamond):
    first = diamond.run("one")
    before = first.to_json()
    diamond.run("two")
    ran(park)
    branch = retry_from(park, first.id, "b")
    assert [node["name"] for node in branch.reach() if node["effect"] == "external"] == ["b", "d"]
    again = branch.start().wait()
    assert (again.status, again["d"].text, ran(park)) == ("done", "ONE>A>Bone>a>c>d", "bd")
    assert first.to_json() == before
    overview = Timeline(park, again.id).overview()
    assert (overview["base"], overview["is_retry"]) == (first.id, True)
    assert retry_from(park, again.id, "t").start().wait()["d"].text == first["d"].text


def test_a_fork_changes_the_input_of_the_start_or_of_any_node(park, diamond):
    (picture := park.root / "a.png").touch()
    first = diamond.run(Message(Text("one"), Resource.of(picture)))
    ran(park)
    whole = fork(park, first.id, "new").start().wait()
    assert (whole["c"].text, ran(park), [file.path for file in whole["t"].files]) == ("new>a>c", "abcd", [picture])
    part = fork(park, first.id, "mine", node="c").start().wait()
    assert (part["d"].text, ran(park)) == ("ONE>A>Bmine>c>d", "cd")
    assert retry_from(park, part.id, "c").start().wait()["c"].text == "mine>c"


def test_another_branchs_failure_stays_until_it_is_retried_or_resumed(park, diamond):
    for tag in "bc":
        (park.root / f"break {tag}").touch()
    first = diamond.run("one")
    for tag in "bc":
        (park.root / f"break {tag}").unlink()
    ran(park)
    second = retry_from(park, first.id, "b").start().wait()
    assert (second.status, second["c"].error.message, ran(park)) == ("failed", "OSError: c is broken", "b")
    assert (retry_from(park, second.id, "c").start().wait()["d"].text, ran(park)) == ("ONE>A>Bone>a>c>d", "cd")
    assert (second.resume().wait()["d"].text, ran(park)) == ("ONE>A>Bone>a>c>d", "cd")


def test_a_retry_keeps_to_the_branches_that_were_taken(park):
    cells = ["t = Trigger('x')", "a = work(t, tag='a')", "good = work(a, tag='g')", "rescue = work(a.failed, tag='r')"]
    graph = write_graph(*cells, "end = work(MultiInput(good, rescue), tag='e')", setup=LOGGED)
    (broken := park.root / "break a").touch()
    first = graph.run()
    broken.unlink()
    ran(park)
    again = retry_from(park, first.id, "rescue").start().wait()
    assert (again.status, again["end"].text, ran(park)) == ("done", first["end"].text, "er")
    with pytest.raises(UsageError, match="good was skipped"):
        retry_from(park, first.id, "good")


def test_a_node_that_never_finished_is_not_run_unasked(park):
    cells = ["t = Trigger('x')", "ok = Approval(t)", "a = work(ok.approved, tag='a')", "b = work(t, tag='b')"]
    first = write_graph(*cells, "end = MultiInput(a, b)", setup=LOGGED).run()
    with pytest.raises(Conflict, match="would run twice"):
        retry_from(park, first.id, "ok")
    first.stop()
    ran(park)
    again = retry_from(park, first.id, "b").start().wait()
    assert (again.status, ran(park), again.requests) == ("failed", "b", [])
    assert f"ok did not finish in run {first.id}" in again.error.message


def test_agents_see_the_history_they_saw_and_no_later_turn_is_lost(park, model):
    model.install(park)
    graph = write_graph("t = Trigger('x')", "chat = Agent(t)")
    _, second, third = (graph.run(word, budget=5) for word in ("one", "two", "three"))

    def heard(branch):
        run = branch.start().wait()
        assert run.store.spending.run_budget(run.key) == run.store.spending.run_budget(second.key) is not None
        remembered = run.store.memory.newest(MemoryKey("flow", "main", "chat"), 20)
        asked = [message["content"] for message in model.requests[-1].messages if message["role"] == "user"]
        return asked, [row.message.text for row in remembered if row.role == "user"]

    assert heard(retry_from(park, third.id, "chat")) == (["one", "two", "three"], ["one", "two", "three"])
    assert heard(retry_from(park, second.id, "chat")) == (["one", "two"], ["one", "two", "three", "two"])
    assert heard(fork(park, second.id, "zwei")) == (["one", "zwei"], ["one", "two", "three", "two", "zwei"])


def test_what_cannot_be_retried_is_refused_with_the_way_on(park):
    run = write_graph("m = Map([1], body=lambda n: Echo(str(n)))", "x = 1 / 0").run()
    with Run("script") as script:
        pass
    cell = next(name for name in run if name.startswith("cell"))
    for id, node, reason in [
        (run.id, "m/0/Echo", "Name m "),
        (run.id, cell, "plain Python"),
        (script.id, "a", "script"),
    ]:
        with pytest.raises(UsageError, match=reason):
            retry_from(park, id, node)
    with pytest.raises(NotFound, match="nope"):
        retry_from(park, run.id, "nope")
    with pytest.raises(UsageError, match="no Trigger"):
        fork(park, run.id, "text")


def test_the_commands_retry_fork_compare_and_filter(park, capfd):
    def command(*words):
        code = main(words)
        return code, capfd.readouterr().out

    first = write_graph("t = Trigger('x')", "a = Echo(t, prefix='1 ')", "gone = Echo(a)").run("one")
    write_graph("t = Trigger('x')", "a = Echo(t, prefix='2 ')", "new = Echo(a)")
    assert command("retry", first.id, "a") == (0, "1 one\n")
    assert command("fork", first.id, "two") == (0, "1 two\n")
    edited = json.loads(command("retry", first.id, "a", "--edited", "--json")[1])["id"]
    nodes = json.loads(command("compare", first.id, edited, "--json")[1])["nodes"]
    changes = {"t": [], "a": ["settings", "output"], "gone": ["presence"], "new": ["presence"]}
    assert {node["path"]: node["changed"] for node in nodes} == changes
    shown = command("compare", first.id, edited)[1]
    assert "Output of a\n@@\n-1 one\n+2 one\n" in shown and "Source of the notebook" in shown
    for options, count in [("--status done --since 2020-01-01", 4), ("--status failed", 0), ("--until 2020-01-01", 0)]:
        assert len(json.loads(command("runs", "--json", *options.split())[1])) == count
    assert command("runs", "--status", "broken")[0] == 2

    comparison, paths, after = Comparison(park, first.id, edited), [], "a0"
    while after:
        page = comparison.nodes(after=after, limit=1)
        paths, after = paths + [node["path"] for node in page["nodes"]], page["next"]
    assert paths == list(changes)
