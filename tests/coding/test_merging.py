"""Conflicts, MergeBranch and clean-up."""

import json
import shutil
from pathlib import Path

import pytest

from agentpark import Conflict
from agentpark.service import coding
from tests.cli.commands import cli
from tests.coding.repos import commit, files, git, task
from tests.notebooks import write_graph

# As a fixer, it first claims to be done with the markers still there.
FIXES = "p=$(cat); case $p in *'markers are left'*) echo both > readme.txt;; *conflict*) ;; *) %s;; esac"


def finished(name, script):
    return write_graph(task("work", script, repo="shop"), name=name).run()["work"].data


def test_a_conflict_asks_and_a_fixer_resolves_it(repo):
    run = write_graph(
        task("left", "echo left > readme.txt", repo="shop"),
        task("right", "echo right > readme.txt", repo="shop"),
        task("join", FIXES % "cat readme.txt", "left, right", prompt="Look"),
        "merged = MergeBranch(join)",
    ).run()
    assert "conflict in readme.txt" in run.requests[0].question
    assert run.answer("reject").wait().status == "failed"
    assert run.resume().wait().answer("fix").wait().status == "done", run.error
    assert run["join"].text == "both" and (repo / "readme.txt").read_text() == "both\n"
    assert "<<<<" not in git(repo, "log", "-p", "-m", "main")


def test_a_fix_for_the_target_branch_is_reviewed_before_it_is_merged(repo):
    run = write_graph(task("work", FIXES % "echo mine > readme.txt", repo="shop"), "MergeBranch(Approval(work))").run()
    commit(repo, "readme.txt", "theirs\n")
    run.answer("approve", text="Edited").wait().answer("fix").wait()
    assert (repo / "readme.txt").read_text() == "theirs\n"
    assert run.answer("approve").wait().status == "done", run.error
    assert (repo / "readme.txt").read_text() == "both\n"


@pytest.mark.parametrize("name", ["readme.txt", "untracked", "ignored"])
def test_uncommitted_work_is_never_damaged(name, repo):
    commit(repo, ".gitignore", "ignored\n")
    git(repo, "config", "merge.autoStash", "true")
    (repo / name).write_text("precious")
    (repo / "bystander").write_text("staged")
    git(repo, "add", "bystander")
    run = write_graph(task("work", f"rm .gitignore; echo new > {name}", repo="shop"), "MergeBranch(work)").run()
    assert name in run.requests[0].question and (repo / name).read_text() == "precious"
    (repo / name).unlink()
    assert run.answer("retry").wait().status == "done", run.error
    assert (repo / name).read_text() == "new\n" and git(repo, "status", "--porcelain") == "A  bystander"


def test_only_the_approved_commit_is_merged_into_a_branch_that_is_not_checked_out(repo):
    git(repo, "branch", "release")
    run = write_graph(task("work", "touch seen", repo="shop"), "MergeBranch(Approval(work), into='release')").run()
    commit(Path(run["work"].data["worktree"]), "unseen", "")
    assert run.answer("approve").wait().status == "done", run.error
    assert files(repo, "release") == ["readme.txt", "seen"] and files(repo) == ["readme.txt"]


def test_an_approval_shows_all_that_the_merge_will_bring(repo):
    run = write_graph(
        task("build", "echo built > a", repo="shop"),
        task("review", "echo Fine", "build", prompt="Look"),
        "MergeBranch(Approval(review).approved)",
    ).run()
    own, whole = (file.path.read_text() for file in run.requests[0].message.files)
    assert not own and "+built" in whole and len(run["build"].files) == 1
    assert run.answer("approve").wait().status == "done" and "a" in files(repo)


def test_a_deleted_checkout_of_the_target_is_named(park, repo):
    git(repo, "worktree", "add", "-qb", "release", str(park.root / "old"))
    shutil.rmtree(park.root / "old")
    run = write_graph(task("work", "touch a", repo="shop"), "MergeBranch(work, into='release')").run()
    assert "git worktree prune" in run.requests[0].question
    git(repo, "worktree", "prune")
    assert run.answer("retry").wait().status == "done" and "a" in files(repo, "release")


def test_clean_up_removes_only_what_is_merged_or_discarded(park, repo):
    made = {name: finished(name, f"echo {name} > {name}") for name in ("merged", "discarded", "open", "touched")}
    clashing = finished("clashing", "echo a > merged")
    assert cli("merge", made["merged"]["task"]).returncode == cli("discard", made["discarded"]["task"]).returncode == 0
    coding.merge_task(park, made["touched"]["task"])
    with pytest.raises(Conflict, match="Nothing was merged"):
        coding.merge_task(park, clashing["task"])
    Path(made["touched"]["worktree"], "notes").write_text("mine")
    outcomes = json.loads(cli("tasks", "--clean", "--json").stdout)
    assert outcomes[made["touched"]["task"]].startswith("kept")
    assert [name for name, data in made.items() if Path(data["worktree"]).exists()] == ["open", "touched"]
    assert len(git(repo, "branch").splitlines()) == 4 and files(repo) == ["merged", "readme.txt", "touched"]
    assert "+a" in cli("tasks", clashing["task"]).stdout
