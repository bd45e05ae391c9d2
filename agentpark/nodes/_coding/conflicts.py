"""Puts a merge conflict, or work that is in a merge's way, to a person."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from agentpark.coding.git import Git
from agentpark.coding.merging import Clash, InTheWay, merge
from agentpark.core.errors import UsageError
from agentpark.core.message import Message, Meta, Text
from agentpark.engine.context import Context
from agentpark.engine.port import message_of
from agentpark.nodes._registry import built_in
from agentpark.store.coding import Task

_FIX = "Two branches were merged here, and conflict. Resolve it so that both keep their intent, and leave no markers."
_INHERITED = ("agent", "command", "model", "env", "allow", "timeout")


class Conflicts:
    """Its requests are numbered, so a restart meets the same answers in the same order."""

    def __init__(self, ctx: Context[Any], task: Task, *, is_final: bool) -> None:
        self._ctx = ctx
        self._task = task  # the fixer is run like it
        self._is_final = is_final  # no task comes after, so a person reviews the fix
        self._asked: dict[str, int] = {}

    async def _ask(self, about: str, question: str, *choices: str) -> tuple[str, str]:
        self._asked[about] = self._asked.get(about, 0) + 1
        key = f"{about} {self._asked[about]} {self._ctx.run.retry_before}"
        answer = await self._ctx.ask(question, kind="approval", choices=choices, key=key)
        if answer is None or answer.choice == "reject":
            raise UsageError(f"{question.splitlines()[0]} You chose to stop. Resume the run to be asked again.")
        return answer.choice, answer.comment

    async def resolve(self, clash: Clash) -> str | None:
        ctx, git = self._ctx, Git(Path(self._task.repo))
        trees = (await git("rev-parse", *(f"{id}^{{tree}}" for id in clash.parents))).split()
        name = f"fix-{trees[0][:8]}-{trees[1][:8]}"
        choices = ("fix", "retry", "reject") if self._is_final else ("fix", "reject")
        advice = "Fix hands that to an agent." + " Retry looks at the branch again." * self._is_final
        choice, comment = await self._ask(name, f"{clash}\n{advice}", *choices)
        if choice == "retry":
            return None
        step = ctx.store.steps.get(self._task.run, self._task.path)
        like = {key: value for key, value in (step.settings(reveal=True) if step else {}).items() if key in _INHERITED}
        fixer = built_in("CodingTask")(
            Message(Text("\n".join([*clash.files, comment])), Meta({"conflict": True}, private=True)),
            name=name,
            prompt=_FIX,
            repo=git.folder,
            base=await git.commit_tree(clash.tree, clash.parents, "Conflict"),
            review=self._is_final,
            **like,
        )
        fixed = (await message_of(fixer)).data
        # Only its tree goes on, so that no commit with markers enters the history.
        if (was := ctx.store.coding.get(fixed["task"])).status == "ready":
            ctx.store.coding.replace(was, replace(was, status="discarded"))
        return await git("rev-parse", f"{fixed['commit']}^{{tree}}")

    async def merge(self, work: list[tuple[Task, str]], into: str | None) -> tuple[str, str]:
        fixed: dict[str, str | None] = {}

        async def resolve_once(clash: Clash) -> str | None:
            fixed[clash.tree] = fixed.get(clash.tree) or await self.resolve(clash)
            return fixed[clash.tree]

        while True:
            try:
                return await merge(self._ctx.store, work, into, resolve_once)
            except InTheWay as error:
                await self._ask(f"in the way of {work[0][1]}", str(error), "retry", "reject")
