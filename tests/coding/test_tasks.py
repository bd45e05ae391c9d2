"""Isolation, the cascade and outcomes, with shell scripts as the agents."""

import pytest

from agentpark import CodingTask, Map, MergeBranch, NodeFailed, Run
from agentpark.nodes._coding import turns
from agentpark.service import coding, runs
from tests.cli.commands import cli, pids_in
from tests.coding.repos import commit, files, git, task
from tests.flows import stored_bytes
from tests.notebooks import write_graph
from tests.system import is_gone, wait_until

pytestmark = pytest.mark.usefixtures("repo")
KEY = "ghp_" + "a1B2" * 9


def do(script, *inputs, **settings):
    return CodingTask(*inputs or ["Do it"], command=["sh", "-c", script], **{"repo": "shop"} | settings)


def test_it_works_apart_from_the_checkout_and_we_commit(repo):
    (repo / "readme.txt").write_text("unsaved\n")
    hook = repo / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {repo}/hooked\n")
    hook.chmod(0o755)
    work = do("cat readme.txt; echo two > 'né w.txt'", check="touch litter")
    assert work.text == "one" and "+two" in work.data["diff"] and work.data["cost"] is None
    assert len(files(repo, work.data["branch"])) == 2
    assert git(repo, "status", "--porcelain") == "M readme.txt" and git(repo, "branch", "--show-current") == "main"


def test_all_of_its_work_is_committed_from_inner_repositories_and_outside_a_sparse_checkout(park, repo):
    commit(repo, ".gitignore", ".a*\n")  # which covers the attachments' folder
    git(repo, "sparse-checkout", "set", "near")
    (park.root / "brief.txt").write_text("private")
    git(park.root, "init", "-q", "other")
    inner = "git init -q $d; touch $d/a; git -C $d add a; git -C $d -c user.name=A -c user.email=a@b commit -qm a"
    script = f"for d in web web/lib staged; do {inner}; done; git add --sparse staged; git init -q new; touch new/b"
    work = do(f"{script}; ln -s {park.root}/other link", attachments=["brief.txt"])
    made = ["link", "new/b", "staged/a", "web/a", "web/lib/a"]
    assert set(files(repo, work.data["branch"])) == {".gitignore", "readme.txt", *made}
    assert (park.root / "other/.git").is_dir()


def test_a_wrong_folder_branch_or_value_is_named(park, repo):
    (repo / "drafts").mkdir()
    with pytest.raises(NodeFailed, match="has none of its files"):
        do("touch ran", repo="shop/drafts")
    with pytest.raises(NodeFailed, match=r"no branch named 'master'\. Choose from: main"):
        MergeBranch(do("touch a"), into="master")
    (park.root / ".env").write_text("STAGE=development\n")
    with pytest.raises(NodeFailed, match="secrets: the value of STAGE"):
        do("printf 'develop%s' ment > a", repairs=0)


def test_without_a_worktree_nothing_runs(park, repo):
    git(park.root, "init", "-q", "empty")
    (park.root / "agentpark.toml").write_text('[coding]\nworktrees = "worktrees"\n')
    (park.root / "worktrees").write_text("in the way")
    for place, cause in [("missing", "does not exist"), ("nodes", "git init"), ("empty", "no commit"), ("shop", "")]:
        with pytest.raises(NodeFailed, match=cause or "worktrees"):
            do("touch ran", repo=place)
    assert not list(park.root.rglob("ran"))


def test_a_worktree_that_lost_its_git_file_does_not_commit_to_a_checkout_around_it(park, repo):
    (park.root / "agentpark.toml").write_text('[coding]\nworktrees = "worktrees"\n')
    git(park.root, "init", "-q")
    work = do("rm .git; touch new")
    assert "new" in files(repo, work.data["branch"]) and not git(park.root, "ls-files")


def test_the_prompt_has_the_role_inputs_context_and_attachments(park, repo):
    (park.root / "spec.md").write_text("the spec")
    run = write_graph(
        "run_context()['colour'] = 'teal'\ngoal = 'long ' * 10_000",
        task("first", "echo planned; echo CONTEXT port=8080", repo="shop"),
        "second = CodingTask(first, goal, command='sh -c \"cat $0 .agentpark-inputs/*\" {prompt_file}',"
        " role='a poet', prompt='Rhyme.', attachments=['spec.md'])",
        "port = Echo(run_context()['port'], after=second)",
        setup="from agentpark import run_context",
    ).run()
    for told in ("a poet", "Rhyme.", "planned", 'port = "8080"', 'colour = "teal"', "the spec", "long " * 9_999):
        assert told in run["second"].text
    assert run["port"].text == "8080" and files(repo, run["second"].data["branch"]) == ["readme.txt"]
    runs.set_context(park, run.id, "odd", {"#": "x"})
    assert runs.get_context(park, run.id) == {"colour": "teal", "odd": {"#": "x"}, "port": "8080"}


def test_a_failed_check_goes_back_a_bounded_number_of_times(home):
    work = do("grep -q 'no flag yet' && touch flag; true", check="test -f flag || { echo no flag' 'yet; false; }")
    assert "flag" in work.data["diff"]
    with pytest.raises(NodeFailed, match="The check `false` failed"):
        do("echo >> ~/turns", check="false", repairs=1)
    assert (home / "turns").read_text() == "\n\n"


def test_a_resumed_task_keeps_its_files_and_takes_a_mended_prompt(repo):
    script = "echo x >> tries; grep -q mended"
    run = write_graph(task("work", script, repo="shop", prompt="first")).run()
    assert "exited with code 1" in run.error.message
    write_graph(task("work", script, repo="shop", prompt="mended"))
    assert "+x\n+x" in run.resume(source=True).wait()["work"].data["diff"]


@pytest.mark.parametrize(
    ("script", "rule"),
    [
        (f"echo {KEY[:9]}''{KEY[9:]} | tee key.txt; git add .; git -c user.name=a -c user.email=b commit -qm x", "api"),
        ("echo A=b > .env", "credential_files"),
        ("echo $SHOP_TOKEN | tee token.txt", "park_secret"),
    ],
)
def test_secrets_are_neither_committed_nor_stored(script, rule, park):
    (park.root / ".env").write_text("SHOP_TOKEN=hunter2hunter2\n")
    with pytest.raises(NodeFailed, match=rule):
        do(script, repairs=0, env=["SHOP_TOKEN"])
    (failed,) = coding.list_tasks(park)
    assert failed["commit"] == git(park.root / "shop", "rev-parse", "main") and "merge" not in failed["actions"]
    coding.discard_task(park, failed["id"])
    coding.clean_up(park)
    assert KEY.encode() not in stored_bytes() and b"hunter2hunter2" not in stored_bytes()


def test_the_agent_gets_no_variable_that_it_was_not_given(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres")
    assert do("echo [$DATABASE_URL]").text == "[]" and do("echo $DATABASE_URL", env=["DATABASE_URL"]).text == "postgres"


def test_manual_approval_comes_before_any_work(park, repo):
    graph = write_graph(task("work", "cat", repo="shop", approval="manual"), "after = Echo(work)")
    run = graph.run()
    assert run.record.owner is None and not git(repo, "branch", "--list", "agentpark/*")
    assert run.answer("reject").wait()["after"].status == "skipped"
    told = graph.run().answer("approve", text="Do less", comment="Be brief").wait()["after"].text
    assert "Do less" in told and "Be brief" in told and "Do it" not in told


@pytest.mark.parametrize(
    ("choice", "status", "after"),
    [
        ("approve", "ready", "done"),
        ("merge", "merged", "done"),
        ("reject", "rejected", "skipped"),
        ("discard", "discarded", "skipped"),
    ],
)
def test_a_review_takes_notes_and_then_a_verdict(choice, status, after, park, repo):
    run = write_graph(task("work", "tail -1 > note", repo="shop", review=True), "after = Echo(work)").run()
    run.answer("follow-up", comment="Shorter").wait()
    assert "+Shorter" in run.requests[0].message.data["diff"]
    assert run.answer(choice).wait()["after"].status == after
    assert [one["status"] for one in coding.list_tasks(park)] == [status]
    assert (repo / "note").exists() == (choice == "merge")


def test_a_follow_up_joins_the_results_of_its_own_run(park):
    graph = write_graph(
        "goal = Trigger('')",
        task("left", "tail -1 > left", "goal", repo="shop"),
        task("right", "sed -n 2p > right", "goal", repo="shop"),
        task("both", "cat left right", "left, right", prompt="Join"),
    )
    first, _ = graph.run("old"), graph.run("new")
    done = cli("follow-up", first["left"].data["task"], "More")
    assert done.stdout == "More\nold\n", done.stderr
    assert "+Again" in do("tail -1 > left", "Again", follows=first["left"].data["task"]).data["diff"]


def test_the_pool_is_bounded_and_honours_priority(park, home):
    (park.root / "agentpark.toml").write_text("[coding]\nmax_tasks = 1\n")
    with Run():
        gate = do("touch ~/began; until test -f ~/go; do sleep 0.02; done")
        wait_until((home / "began").exists)
        for n in (1, 3, 2):
            do(f"mkdir ~/busy && echo {n} >> ~/order && sleep 0.05 && rmdir ~/busy", priority=n)
        wait_until(lambda: len(gate._outcome.execution.store._database.rows("SELECT * FROM coding_slots")) == 4)
        (home / "go").touch()
    assert (home / "order").read_text().split() == ["3", "2", "1"]


def test_a_parked_task_frees_its_place_and_goes_on_by_itself(park, home, monkeypatch):
    (park.root / "agentpark.toml").write_text("[coding]\nmax_tasks = 1\n")
    monkeypatch.setattr(turns, "FIRST_WAIT_SECONDS", 0.2)
    run = write_graph(
        task("limited", "touch ~/tried; test -f ~/other || exit 75", repo="shop", priority=1, timeout=20),
        task("other", "test -f ~/tried || exit 75; touch ~/other", repo="shop"),
    ).start()
    wait_until(lambda: run.record.ended)
    assert run.status == "done"


def test_a_pause_holds_a_repair_and_the_next_task(park, home):
    script = "echo >> ~/turns; until test -f ~/go; do sleep 0.02; done"
    run = write_graph(
        task("first", script, repo="shop", check="test $(wc -l < ~/turns) = 2"),
        task("second", script, "first", prompt="Go on"),
    ).start()
    wait_until((home / "turns").exists)
    run.pause()
    (home / "go").touch()
    assert run.wait().status == "waiting" and (home / "turns").read_text() == "\n"
    assert runs.continue_run(park, run.id).wait().status == "done" and (home / "turns").read_text() == "\n" * 3


def test_a_timeout_ends_the_agent_with_its_children(home):
    with pytest.raises(NodeFailed, match="timed out after 1 s"):
        do("sleep 100 & echo $! > ~/pids; wait", timeout=1)
    wait_until(lambda: is_gone(pids_in(home / "pids", 1)[0]))


def test_twenty_tasks_share_one_repository(park, repo):
    (park.root / "agentpark.toml").write_text("[coding]\nmax_tasks = 20\n")
    with Run():
        MergeBranch(Map(list(range(20)), body=lambda n: do(f"echo {n} > {n}.txt"), concurrency=20))
    assert len(files(repo)) == 21
    assert list(coding.clean_up(park).values()) == ["removed"] * 20
    assert git(repo, "branch") == "* main" and len(git(repo, "worktree", "list").splitlines()) == 1
