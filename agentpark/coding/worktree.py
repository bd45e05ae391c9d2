"""A task's worktree and branch, and the files kept about it."""

from __future__ import annotations

import ast
import os
import re
import shutil
from pathlib import Path

from agentpark.coding.git import Git, GitFailed, exclusively
from agentpark.core.files import write_atomically
from agentpark.core.message import Resource
from agentpark.core.park import Park
from agentpark.core.safety import mask
from agentpark.store.coding import Task

INPUTS = ".agentpark-inputs"  # attachments, where the agent may read them; never committed
DIFF = "text/x-diff"
# As a pattern, since `git add` refuses the plain name of an ignored folder, even to leave it out.
_OWN_FILES = ("--", ".", f":(exclude){INPUTS}*".replace(".", "[.]"))


class Worktree:
    def __init__(self, park: Park, task: Task) -> None:
        self._park = park
        self._task = task
        assert task.folder  # else it would be the current one
        self.folder = Path(task.folder)
        self.records = park.memories / "tasks" / task.id
        self.repo = Git(Path(task.repo), "")

    @property
    def git(self) -> Git:
        return Git(self.folder, self._task.git_dir)

    async def create(self) -> str:
        """Make it at the task's base, and give its git folder. What an interrupted try left is replaced."""
        task = self._task
        async with exclusively(self.repo.folder):
            if self.folder.exists():
                await self._delete_folder()
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            await self.repo("worktree", "add", "--no-checkout", "-B", task.branch, str(self.folder), task.base)
        pointer = (self.folder / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
        git_dir = os.path.normpath(self.folder / pointer)
        await Git(self.folder, git_dir)("read-tree", "-u", "--reset", task.base)
        return git_dir

    async def snapshot(self) -> str:
        """The tree of all that is in the folder now."""
        Path(self._task.git_dir, "index.lock").unlink(missing_ok=True)  # left by a kill: nothing else runs here now
        while inner := await self._inner_repositories():
            for name in inner:  # git would commit a pointer to each, and none of its files
                shutil.move(self.folder / name / ".git", self.records / f"{os.urandom(4).hex()}.git")
            await self.git("update-index", "--force-remove", "--", *inner)
        await self.git("add", "--all", "--sparse", *_OWN_FILES)
        await self.git("rm", "-rq", "--cached", "--sparse", "--force", "--ignore-unmatch", "--", INPUTS)
        return await self.git("write-tree")

    async def _inner_repositories(self) -> list[str]:
        """Those that the agent made or cloned. A submodule has a file for its .git, and is none of them."""
        untracked = await self.git("ls-files", "-z", "--others", "--exclude-standard", *_OWN_FILES)
        staged = await self.git("diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", self._task.commit)
        names = (name.rstrip("/") for name in f"{untracked}\0{staged}".split("\0") if name)
        return [name for name in names if (self.folder / name / ".git").is_dir() and self._is_own_folder(name)]

    def _is_own_folder(self, name: str) -> bool:
        return (self.folder / name).resolve() == self.folder.resolve() / name  # not a link to a repository elsewhere

    async def restore(self, tree: str) -> None:
        """Undo what a check has written."""
        Path(self._task.git_dir, "index.lock").unlink(missing_ok=True)
        await self.git("read-tree", "-u", "--reset", tree)
        await self.git("clean", "-fdq", "--exclude", INPUTS)

    async def changes(self, old: str, new: str) -> list[tuple[str, str]]:
        """Each path that was added or changed, with the lines that it gained."""
        found = []
        for patch in re.split(
            r"(?m)^diff --git ", await self.git.diff(old, new, "--unified=0", "--text", "--diff-filter=d")
        )[1:]:
            header, *lines = patch.split("\n")
            path = header[len(header) // 2 + 1 :]  # without renames, the header names one path twice
            if path.startswith('"'):
                path = ast.literal_eval(path)
            hunks = next((at for at, line in enumerate(lines) if line.startswith("@@")), len(lines))
            found.append((path[2:], "\n".join(line[1:] for line in lines[hunks:] if line.startswith("+"))))
        return found

    async def commit(self, message: str | None) -> str:
        """Commit the task's tree; with None, nothing. The agent's own commits were not judged, so none is kept."""
        task = self._task
        commit = task.commit if message is None else await self.git.commit_tree(task.tree, [task.commit], message)
        await self.git("update-ref", f"refs/heads/{task.branch}", commit)
        return commit

    async def diff_file(self) -> Resource:
        """The task's whole change. Its path names the task and the commit, for the nodes downstream."""
        return await self._diff_since(self._task.base, ".diff")

    async def diffs_with_earlier_work(self) -> list[Resource]:
        """All that a merge would bring, if that is more than the task's own change: whoever approves must see it."""
        task = self._task
        if not task.target:
            return []
        _, fork = await self.repo.attempt("merge-base", f"refs/heads/{task.target}", task.base, codes=(0, 1, 128))
        return [] if fork in ("", task.base) else [await self._diff_since(fork, "-with-earlier-tasks.diff")]

    async def _diff_since(self, commit: str, ending: str) -> Resource:
        task = self._task
        file = self.records / f"{task.commit}{ending}"
        if not file.exists():
            write_atomically(file, mask(self._park, await self.repo.diff(commit, task.commit, "-M")).encode())
        return Resource(str(file), "document", DIFF, f"{task.branch.rpartition('/')[2]}{ending}")

    async def is_clean(self) -> bool:
        return not (self.folder.exists() and await self.git("status", "--porcelain", "-unormal", *_OWN_FILES))

    async def remove(self) -> None:
        async with exclusively(self.repo.folder):
            await self._delete_folder()
            if await self.repo("branch", "--list", self._task.branch):
                await self.repo("branch", "-D", self._task.branch)

    async def _delete_folder(self) -> None:
        try:
            await self.repo("worktree", "remove", "--force", "--force", str(self.folder))
        except GitFailed:
            if self.folder.exists():  # git never knew it
                shutil.rmtree(self.folder)
