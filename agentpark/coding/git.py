"""Runs git, without hooks: an agent may have written them."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.engine.child import run_child

LARGEST_OUTPUT = 200_000_000
_OPTIONS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.quotePath=false", "maintenance.auto=false")
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "AgentPark"), ("EMAIL", "agentpark@localhost"))
}
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # set if we run inside a git hook
_queues: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


class GitFailed(AgentParkError):
    """Git refused."""


@dataclass(frozen=True)
class Git:
    """With `git_dir`, git cannot be led from a broken worktree to a checkout around it."""

    folder: Path
    git_dir: str = ""

    async def __call__(self, *words: str, stdin: str = "") -> str:
        return (await self.attempt(*words, stdin=stdin, codes=(0,)))[1]

    async def attempt(self, *words: str, stdin: str = "", codes: tuple[int, ...] = (0, 1)) -> tuple[int, str]:
        """For commands whose exit code is an answer."""
        if not self.folder.is_dir():
            raise GitFailed(f"{self.folder} is gone. Put it back or, if it was a worktree, run `git worktree prune`.")
        out, err = bytearray(), bytearray()

        def keep(data: bytes) -> None:
            out.extend(data)
            if len(out) > LARGEST_OUTPUT:
                raise UsageError("The change is over 200 MB. Add generated files to the repository's .gitignore.")

        env = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE} | _IDENTITY
        if self.git_dir:
            env |= {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": str(self.folder)}
        command = ["git", *(word for option in _OPTIONS for word in ("-c", option)), *words]
        code = await run_child(command, cwd=self.folder, env=env, stdin=stdin.encode(), stdout=keep, stderr=err.extend)
        if code not in codes:
            raise GitFailed(f"git {words[0]} failed in {self.folder}: {err.decode(errors='replace').strip()[-1500:]}")
        return code, out.decode(errors="replace").removesuffix("\n")

    async def commit_of(self, name: str) -> str:
        code, commit = await self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if code:
            raise UsageError(f"{self.folder} has no commit or branch named {name}. Make it, or name another.")
        return commit

    async def contains(self, commit: str, ancestor: str) -> bool:
        return not (await self.attempt("merge-base", "--is-ancestor", ancestor, commit))[0]

    async def commit_tree(self, tree: str, parents: list[str], message: str) -> str:
        return await self("commit-tree", tree, *(word for id in parents for word in ("-p", id)), stdin=message)

    async def diff(self, old: str, new: str, *options: str) -> str:
        return await self("diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", *options, old, new)


async def find_repository(folder: Path) -> Path:
    """The repository's own git folder, which all of its worktrees share."""
    if not folder.is_dir():
        raise UsageError(f"The folder {folder} does not exist. Set `repo` to a git repository.")
    git, advice = Git(folder), "Set `repo` to a git repository, or run `git init` there and commit."
    try:
        found = await git("rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix")
    except GitFailed as error:
        raise UsageError(f"{advice} {error}") from None
    repo, _, below = found.partition("\n")
    if below and not await git("ls-files"):
        raise UsageError(f"{folder} is no repository, and the one around it ({repo}) has none of its files. {advice}")
    return Path(repo).resolve()


@asynccontextmanager
async def exclusively(repo: Path) -> AsyncIterator[None]:
    """Git does not wait for its own locks, so changes to a repository's worktrees and branches take turns."""
    async with _queues[repo]:
        lock = FileLock(repo / "agentpark.lock")
        while True:
            try:
                lock.acquire(blocking=False)
                break
            except Timeout:
                await asyncio.sleep(0.02)
        try:
            yield
        finally:
            lock.release()
