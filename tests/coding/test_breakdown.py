"""`agentpark plan`, and the example pipeline."""

import json
import shutil
from pathlib import Path

import pytest

from agentpark import Graph
from agentpark.core.errors import UsageError
from agentpark.service.breakdown import Breakdown, Steps, plan_pipeline
from agentpark.testing import ScriptedModel
from tests.cli.commands import cli
from tests.coding.repos import files


def planned(*tasks):
    return json.dumps({"tasks": [{"name": name, "prompt": prompt, "depends_on": on} for name, prompt, on in tasks]})


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([("a", "x", []), ("a", "y", [])], "same name"),
        ([("a", "x", ["b"])], "do not exist"),
        ([("a", "x", ["a"])], "circle"),
        ([], "at least 1"),
    ],
)
def test_an_unsound_plan_is_refused(tasks, cause):
    with pytest.raises(ValueError, match=cause):
        Breakdown.model_validate_json(planned(*tasks))


def test_a_plan_is_mended_and_written_as_a_notebook_that_runs(repo, clis):
    odd = '@@write b.txt@@ """\n\'); raise SystemExit # {x}'
    replies = [planned(("a", "x", ["a"])), planned(("import", odd, ["Goal"]), ("Goal", "@@write a.txt@@", []))]
    with ScriptedModel(replies) as model:
        model.install()
        done = cli("plan", "Add a cart", "--repo", repo, "--agent", "codex")
    assert done.returncode == 0, done.stderr
    assert "readme.txt" in model.requests[0].text and "circle" in json.dumps(model.requests[1].messages)
    graph = Graph.load("add_a_cart")
    assert graph.outline.nodes["import_2"].settings["prompt"] == odd and files(repo) == ["readme.txt"]
    assert graph.run().answer("approve").wait().status == "done"
    assert files(repo) == ["a.txt", "b.txt", "readme.txt"]


def test_a_model_that_cannot_plan_writes_nothing_and_the_starter_only_lists_steps(park, repo):
    with ScriptedModel(lambda _: planned(("a", "x", ["b"]))) as model:
        model.install()
        with pytest.raises(UsageError, match=r"no graph was written. depends_on .* exist: b\. Try again.*--provider"):
            plan_pipeline(park, "Add a cart", repo)
    assert not park.graph_ids()
    tasks = Steps(steps=["Add it", "Test it", "Add it"]).as_breakdown().tasks
    assert [(task.prompt, task.depends_on) for task in tasks] == [("Add it", []), ("Test it", ["step_1"])]


def test_the_example_builds_reviews_and_merges(park, repo, clis):
    shutil.copy(Path(__file__).parents[2] / "workspaces/code_change.py", park.workspaces)
    graph = Graph.load("code_change")
    assert "--set repo=" in graph.run().error.message
    run = graph.run("@@write cart.txt@@", set={"repo": str(repo), "reviewer": "codex"})
    assert run.answer("approve").wait().status == "done" and "cart.txt" in files(repo)
