import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentpark import Agent, UsageError, open_run
from agentpark.capabilities.approval import allows
from agentpark.service.memory import list_allowed, revoke_allowed
from agentpark.testing import Call
from tests.notebooks import write_graph

SEND = """
@needs_approval
def send(to: str) -> str:
    with (Park.find().root / "sent").open("a") as file:
        file.write(to)
    return "sent"
"""


def agent_with(settings, *cells):
    setup = "from agentpark import Graph, Park, needs_approval"
    return write_graph(*cells, "text = Trigger('go')", f"answer = Agent(text, history=0, {settings})", setup=setup)


def command(line):
    return Call("run_command", {"command": line})


def test_parallel_calls_are_asked_one_by_one_in_a_released_run(scripted, park):
    model = scripted([[Call("send", {"to": "x"}), Call("send", {"to": "y"})], "ok"])
    run = agent_with("tools=[send]", SEND).run()
    assert (run.status, run.record.owner) == ("waiting", None)
    x, y = sorted(run.requests, key=lambda request: request.message.text)
    assert '"to": "x"' in x.message.text and '"to": "y"' in y.message.text
    run = open_run(run.id).answer("approve", to=y.id).wait()
    assert [request.id for request in run.requests] == [x.id]
    assert run.answer("reject", comment="Not x.").wait().status == "done"
    assert (park.root / "sent").read_text() == "y"
    refused, sent = model.requests[1].tool_results
    assert "refused. Not x." in refused and sent == "sent"


def test_always_lasts_for_this_node_command_and_conversation(scripted, park):
    scripted(lambda request: "ok" if request.tool_results else command(request.text))
    graph = agent_with("tools=['run_command']")
    assert graph.run("echo a").answer("always").wait().status == "done"
    assert graph.run("echo a").status == "done"
    assert graph.run("echo b").status == graph.run("echo a", conversation="visitor-1").status == "waiting"
    assert [allowed["call"] for allowed in list_allowed(park)] == ["run_command(echo a)"]
    revoke_allowed(park, "flow", "answer")
    assert graph.run("echo a").status == "waiting"


def test_a_pattern_lets_through_only_a_plain_command(scripted, park):
    scripted([[command("echo a"), command("echo a && echo b > made")], "ok"])
    run = agent_with("tools=['run_command'], allow=['run_command(echo *)']").run()
    assert run["answer/run_command"].status == "done" and len(run.requests) == 1
    assert run.answer("approve", text="echo c").wait().status == "done"  # an edit is not an approval of the original
    assert not (park.root / "made").exists()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("ab -'\""), st.sampled_from([*";|&<>`\n\r\\%", "&&", "$(b)", "${b}", " ../"]), st.text("ab '\""))
def test_no_shell_syntax_fits_a_wildcard(before, syntax, after):
    assert allows("run_command(ls *)", "run_command", f"ls {before}{after}", is_command=True)
    assert not allows("run_command(ls *)", "run_command", f"ls {before}{syntax}{after}", is_command=True)


def test_a_malformed_pattern_is_refused():
    with pytest.raises(UsageError, match="neither a tool nor a pattern"):
        Agent("go", allow=["git status"])


def test_writing_what_the_park_runs_needs_approval(scripted, park):
    gated = ["functions/a.py", "NODES/a.py", "out/../agentpark.toml", "workspaces/a.py", "providers/a.toml"]
    scripted([[Call("write_file", {"path": path, "content": ""}) for path in [*gated, "a.md", "skills/a.md"]]])
    run = agent_with("tools=['write_file'], allow=['write_file(skills/*)']").run()
    assert len(run.requests) == len(gated) and not any((park.root / path).exists() for path in gated)
    assert (park.root / "a.md").exists() and (park.root / "skills/a.md").exists()


def test_a_nested_agent_waits_and_resumes_without_repeating_a_turn(scripted, park):
    model = scripted([Call("mail", {"task": "Mail x."}), Call("send", {"to": "x"}), "Mailed.", "Done."])
    run = agent_with("tools=[Agent.as_tool('mail', 'Sends mail.', tools=[send])]", SEND).run()
    assert (run.status, run.record.owner) == ("waiting", None)
    assert run.answer("yes").wait()["answer"].text == "Done."
    assert model.requests[3].tool_results == ["Mailed."] and run["answer"].usage.calls == 4


def test_a_graph_is_a_tool_and_ask_user_asks_the_conversation(scripted):
    write_graph("text = Trigger('')", "check = Approval(text)", "out = Append(check.approved, text='!')", name="shout")
    model = scripted([Call("ask_user", {"question": "What?"}), Call("shout", {"task": "hi"}), "ok"])
    run = agent_with("tools=['ask_user', Graph.load('shout').as_tool('Shouts.')]").run(conversation="guest")
    assert (run.requests[0].question, run.requests[0].audience) == ("What?", "guest")
    assert run.answer("hi").wait().answer("approve").wait().status == "done"
    assert [request.tool_results for request in model.requests[1:]] == [["hi"], ["hi!"]]


def test_editing_a_tool_file_changes_only_the_agents_that_name_it(scripted, park):
    scripted()
    graph = write_graph("a = Agent('x', tools=['greet'])", "b = Agent('x', tools=['read_file'])")

    def fingerprints(word):
        (park.functions / "hello.py").write_text(f"def greet() -> str:\n    return {word!r}\n")
        run = graph.run()
        return [step.fingerprint for step in run.store.steps.top(run.key)]

    first, same, edited = map(fingerprints, ("hi", "hi", "hello"))
    assert first == same and first[0] != edited[0] and first[1] == edited[1]
