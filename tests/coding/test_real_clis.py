"""Claude Code, Codex and Gemini CLI themselves, against a scripted model."""

import time
from pathlib import Path

import pytest

from agentpark import open_run
from agentpark.service import coding
from tests.cli.commands import start
from tests.coding.repos import files, git
from tests.notebooks import write_graph
from tests.system import is_gone, wait_until

pytestmark = pytest.mark.usefixtures("clis", "repo")


def one_task(agent, prompt, more=""):
    return write_graph(f"work = CodingTask({prompt!r}, agent={agent!r}, repo='shop'{more})")


def asked(run, kind):
    wait_until(lambda: run.requests or run.record.ended)
    assert [request.kind for request in run.requests] == [kind], run.error
    return run.requests[0]


def ended(run):
    wait_until(lambda: run.record.ended)
    assert run.status == "done", run.error
    return run["work"]


def last_request(home):
    return (home / "requests").read_text().splitlines()[-1]


def test_the_diamond(repo):
    run = write_graph(
        "goal = Trigger('A shop')",
        "plan = CodingTask(goal, agent='claude', prompt='@@write plan.txt@@', repo='shop')",
        "api = CodingTask(plan, agent='codex', prompt='@@write api.txt@@', check='test -f plan.txt')",
        "ui = CodingTask(plan, agent='gemini', prompt='@@write ui.txt@@', approval='manual')",
        "review = CodingTask(api, ui, agent='claude', prompt='@@write review.txt@@', check='cat api.txt ui.txt')",
        "merged = MergeBranch(Approval(review).approved, into='main')",
    ).run()
    assert asked(run, "approval").path == "ui" and run["api"].status == "done"
    run.answer("approve").wait()
    assert asked(run, "approval").message.text == "Finished by claude." and files(repo) == ["readme.txt"]
    assert run.answer("approve").wait().status == "done"
    assert files(repo) == ["api.txt", "plan.txt", "readme.txt", "review.txt", "ui.txt"]
    assert (repo / "ui.txt").read_text() == "by gemini\n" and not git(repo, "status", "--porcelain")
    assert run["ui"].text == "Finished by gemini." and "+by codex" in run["api"].data["diff"]
    assert all(0 < run[name].data["cost"] < 0.01 for name in ("plan", "api", "ui"))
    assert "> Write" in run["plan"].message.meta["log"] and run["ui"].message.meta["log"].count("> Writing") == 1
    assert [run[name].usage.input_tokens for name in ("plan", "api", "ui")] == [200, 200, 200]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_refused_tool_fails_the_task_and_a_follow_up_has_the_session(agent, park, home):
    (park.root / ".env").write_text("SHOP_TOKEN=hunter2hunter2\nSHOP_NAME=corner\n")
    run = one_task(agent, "@@run python3 -m venv --without-pip refused@@").start()
    assert asked(run, "approval").message.text.startswith("python3 -m venv")
    run.answer("reject", comment="Not that.")
    wait_until(lambda: run.record.ended)
    assert run.status == "failed" and "was refused" in run.error.message

    (task,) = coding.list_tasks(park)
    again = coding.follow_up(park, task["id"], "@@run env | sort -o made.txt@@")
    asked(again, "approval")
    work = ended(again.answer("approve"))
    assert work.text == f"Finished by {agent}." and files(park.root / "shop", task["branch"]) == [
        "made.txt",
        "readme.txt",
    ]
    assert "without-pip refused" in last_request(home) and work.usage.input_tokens == 200
    assert "+PATH=" in work.data["diff"] and "SHOP_" not in work.data["diff"]  # Gemini reads any .env above it


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_question_goes_to_the_inbox(agent, home):
    run = one_task(agent, "@@ask@@").start()
    request = asked(run, "question")
    assert request.question == "Which colour?" and "Blue" in request.message.text
    ended(run.answer("Turquoise"))
    assert "Turquoise" in last_request(home)


def test_a_safety_rule_refuses_without_asking_even_what_is_allowed(home):
    run = one_task("claude", "@@run git push --force nowhere@@", ", allow=['git *']").run()
    assert run.status == "failed" and "force_push" in run.error.message and "force_push" in last_request(home)


def test_gemini_cannot_write_the_settings_that_its_next_turn_would_obey(park):
    run = one_task("gemini", "@@write .gemini/settings.json@@").run()
    assert "agent_settings" in run.error.message
    assert not Path(coding.list_tasks(park)[0]["worktree"], ".gemini").exists()


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_a_limit_and_a_refused_login_park_the_task(agent, home, park):
    (home / "subscription").touch()
    run = one_task(agent, "@@limit@@").start()
    wait = asked(run, "limit").expires - time.time()
    assert 0 < wait <= 60 if agent == "gemini" else 7000 < wait < 7300
    run.stop()
    (home / "subscription").unlink()
    run = one_task(agent, "@@login@@").run()
    assert "not logged in" in asked(run, "login").question
    ended(run.answer("retry"))


@pytest.mark.parametrize(("agent", "pause"), [("claude", ""), ("gemini", 25)])
def test_a_plain_429_parks_the_task_before_the_cli_has_used_up_its_retries(agent, pause, home):
    run = one_task(agent, f"@@busy {pause}@@").start()
    request = asked(run, "limit")
    assert (25 <= request.expires - request.created < 40) if pause else (request.expires - request.created > 55)
    assert (home / "requests").read_text().count("\n") <= (1 if pause else 4)
    (home / "calm").touch()
    ended(run.answer("retry"))


def test_stop_ends_the_cli(home):
    run = one_task("codex", "@@hang@@").start()
    wait_until((home / "hang").exists)
    assert run.stop().status == "cancelled"
    wait_until(lambda: is_gone(int((home / "pid").read_text())))


def test_after_kill_9_it_resumes_its_session_and_repeats_no_finished_turn(home, park):
    check = "test -f $HOME/hang || { echo @''@hang@''@; false; }"  # its output makes the second turn hang
    one_task("claude", "@@write first.txt@@", f", check={check!r}")
    with start("run", "flow", "--id", "cut") as process:
        wait_until((home / "hang").exists)
        process.kill()
    wait_until(lambda: is_gone(int((home / "pid").read_text())))
    before = (home / "requests").read_text().count("\n")
    assert "+by claude" in ended(open_run("cut").resume()).data["diff"]
    assert (home / "requests").read_text().count("\n") == before + 1
    assert "first.txt" in last_request(home) and "You were interrupted" in last_request(home)


def test_an_approval_outlives_the_process_that_asked(park):
    one_task("claude", "@@run git config -f made.txt a.b c@@")
    with start("run", "flow", "--id", "left") as process:
        assert process.wait() == 3
    assert "made.txt" in ended(open_run("left").answer("approve")).data["diff"]
