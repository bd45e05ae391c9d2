import json

import pytest

from agentpark import Agent, Run, Usage, UsageError
from agentpark.cli import main
from agentpark.core.budget import checked, read_budget
from agentpark.service.spending import spending
from agentpark.testing import Call, Say
from tests.notebooks import write_graph

ENDLESS = Say(calls=[Call("again")], tokens=(900, 100))
BRIEF = Say("ok", tokens=(900, 100))


def priced(model):
    """A second provider, on which each of the replies above costs a cent."""
    path = model.install(id="priced")
    path.write_text(path.read_text() + "price = {input = 10, output = 10}\n")


@pytest.mark.parametrize(
    ("written", "read"),
    [(0.5, (0.5, None)), (" $1,200 ", (1200, None)), ("200K Tokens", (None, 200_000)), ("2 USD or 9 tokens", (2, 9))],
)
def test_budgets_are_read_as_people_write_them(written, read):
    assert read_budget(checked(written)) == read


@pytest.mark.parametrize("written", [-1, 50_000, "200k", "$0,50", "$5 tokens", float("nan"), True, ""])
def test_an_unclear_budget_is_refused(written):
    with pytest.raises(UsageError, match="not a clear budget"):
        Run(budget=written)


def test_a_node_pauses_at_its_budget_and_a_yes_renews_it(scripted):
    model = scripted(lambda request: ENDLESS)
    priced(model)
    run = write_graph("answer = Agent('go', provider='priced', budget=0.03)").run()
    assert (run.status, run.record.owner, len(model.requests)) == ("waiting", None, 3)
    assert run.answer("approve").wait().status == "waiting" and len(model.requests) == 6
    assert run.answer("reject").wait().status == "failed" and "budget of $0.03" in str(run.error)
    assert run.resume().wait().status == "waiting" and len(model.requests) == 6


def test_an_unpriced_call_is_never_free(scripted, park, capsys):
    model = scripted(lambda request: BRIEF)
    priced(model)
    graph = write_graph(
        "first = Agent('go', provider='priced')",
        "rest = Loop(first, body=lambda last: Agent(last, provider='scripted'), count=50)",
    )
    run = graph.run(budget=0.10)
    assert run.usage == Usage(2, 1800, 200, None) and "price is unknown" in run.requests[0].question
    assert [row["cost"] for row in spending(park, "provider")] == [pytest.approx(0.01), None]
    assert main(["usage"]) == 0 and "$0.0100 + 1 unpriced" in capsys.readouterr().out
    assert run.answer("approve").wait().status == "done"


def test_parallel_agents_share_one_request(scripted, capsys):
    model = scripted(lambda request: Say("ok", tokens=(9000, 0)) if request.text == "go" else BRIEF)
    write_graph("first = Agent('go')", "rest = Map(list('abcd'), body=lambda item: Agent(item), after=first)")
    assert main(["run", "flow", "--budget", "5k tokens", "--json"]) != 0
    [request] = json.loads(capsys.readouterr().out)["requests"]
    assert len(model.requests) == 1
    assert main(["answer", request["id"], "approve"]) == 0 and len(model.requests) == 5


def test_each_visitor_and_the_day_have_a_budget(scripted, park):
    scripted(lambda request: BRIEF)
    (park.root / "agentpark.toml").write_text('[budget]\nvisitor = "1k tokens"\nday = "3k tokens"\n')
    graph = write_graph("answer = Agent('go')")
    runs = [graph.run(conversation=name) for name in ("visitor-a", "visitor-a", "visitor-b", "main", "main")]
    assert [run.status for run in runs] == ["done", "waiting", "done", "done", "waiting"]
    assert runs[1].requests[0].audience == "main" and "this park" in runs[4].requests[0].question


def test_a_script_waits_at_its_budget(scripted):
    scripted(lambda request: BRIEF)
    with Run(budget="1k tokens") as run:
        last = Agent(Agent("go"))
        next(event for event in run.events() if event.kind == "request")
        run.answer("approve")
    assert last.text == "ok"


def test_the_turn_limit_pauses_and_asks(scripted):
    model = scripted(lambda request: ENDLESS)
    run = write_graph("answer = Agent('go', max_turns=2)").run()
    assert (run.status, len(model.requests)) == ("waiting", 2)
    assert run.answer("yes").wait().answer("no").wait().status == "failed" and "max_turns" in str(run.error)
    assert run.resume().wait().status == "waiting" and len(model.requests) == 4
