"""Merges commits without a checkout, and moves a branch without touching uncommitted work."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from agentpark.coding.git import Git, GitFailed, exclusively
from agentpark.core.errors import Conflict, UsageError, not_found
from agentpark.store import Store
from agentpark.store.coding import Task


@dataclass(frozen=True)
class Clash:
    """Two commits that conflict. `tree` has both sides, between markers."""

    parents: list[str]
    tree: str
    files: list[str]

    def __str__(self) -> str:
        return f"The branches conflict in {', '.join(self.files[:20])}{' and more' * (len(self.files) > 20)}."


# Gives the tree that resolves it, or None to look at the branches again.
Resolver = Callable[[Clash], Awaitable[str | None]]


class InTheWay(Conflict):
    """The branch cannot move without harm to someone's work."""


async def combine(git: Git, commits: list[str], message: str, resolve: Resolver) -> str | None:
    """One commit that contains them all."""
    head, *others = commits
    for other in others:
        if await git.contains(head, other):
            continue
        if await git.contains(other, head):
            head = other
            continue
        code, output = await git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", head, other)
        tree, *files = output.splitlines()
        if not (merged := await resolve(Clash([head, other], tree, files)) if code else tree):
            return None
        head = await git.commit_tree(merged, [head, other], message)
    return head


async def merge(store: Store, work: list[tuple[Task, str]], into: str | None, resolve: Resolver) -> tuple[str, str]:
    """Merge these tasks' commits, and give the branch and its new commit. It is safe to repeat."""
    tasks = [task for task, _ in work]
    git, into = Git(Path(tasks[0].repo)), into or tasks[0].target
    if not into:
        raise UsageError("The task did not begin on a branch. Say which one to merge it `into`.")
    for task in tasks:
        if task.status == "discarded" or (task.status == "removed" and not task.merged_into):
            raise UsageError(f"Task {task.id} was discarded, so it is not merged. Run it again.")
    if (await git.attempt("show-ref", "--quiet", "--verify", f"refs/heads/{into}"))[0]:
        branches = await git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
        raise not_found("branch", into, [name for name in branches.split() if not name.startswith("agentpark/")])
    message = f"Merge {', '.join(task.branch for task in tasks)}"
    while True:
        tip = await git.commit_of(f"refs/heads/{into}")
        merged = await combine(git, [tip, *(commit for _, commit in work)], message, resolve)
        if merged and await _advance(git, into, tip, merged):
            break
    contained = await git("for-each-ref", "--format=%(refname:lstrip=2)", "--merged", merged, "refs/heads/agentpark")
    for task in store.coding.find():
        if task.status in ("ready", "rejected") and task.repo == tasks[0].repo and task.branch in contained.split():
            store.coding.replace(task, replace(task, status="merged", merged_into=into))
    return into, merged


async def _advance(git: Git, branch: str, old: str, new: str) -> bool:
    """False if the branch is no longer at `old`."""
    ref = f"refs/heads/{branch}"
    async with exclusively(git.folder):
        if await git.commit_of(ref) != old:
            return False
        try:
            if checkout := await git("for-each-ref", "--format=%(worktreepath)", ref):
                await Git(Path(checkout))("merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", new)
            else:  # unlike update-ref, this refuses a branch that is being rebased
                await git("fetch", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules", ".", f"{new}:{ref}")
        except GitFailed as error:
            raise InTheWay(f"{branch} was left as it is. Commit or stash what is in the way.\n{error}") from None
    return True
