"""Nodes that wait for a person."""

from __future__ import annotations

from datetime import timedelta

from pydantic import Field

from agentpark.core import contract
from agentpark.core.addresses import Addresses
from agentpark.core.contract import Ports
from agentpark.core.message import Message, Meta
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.port import Port


class Approval(Node):
    """Asks the owner. Its input goes on through `.approved`, as edited, or through `.rejected`.

    The node itself fires only on approval. A request that expires is rejected.
    """

    idempotent = True
    only_asks = True
    ports = ("approved", "rejected")
    approved: Port
    rejected: Port

    class Settings(contract.Settings):
        question: str = Field("Approve this?", description="What the owner is asked.")
        expires: timedelta | None = Field(None, gt=timedelta(0), description="Seconds after which it is rejected.")
        notify: Addresses | bool | None = Field(
            None, description='Where else to ask, such as "telegram" or "slack:#ops". False keeps it out of all chats.'
        )

    async def run(self, ctx: Context[Settings]) -> Ports:
        expires = ctx.settings.expires.total_seconds() if ctx.settings.expires else None
        answer = await ctx.ask(
            ctx.settings.question,
            kind="approval",
            choices=("approve", "reject"),
            message=ctx.input,
            expires=expires,
            notify=ctx.settings.notify,
        )
        message = ctx.input if answer is None or answer.text is None else ctx.input.with_text(answer.text)
        comment = answer.comment if answer else f"Expired: nobody answered within {expires:g} s."
        if comment or "comment" in message.meta:
            message = Message(*message.parts, Meta({"comment": comment}))
        return Ports(message, approved=message) if answer and answer.choice == "approve" else Ports(rejected=message)

    @property
    def comment(self) -> str:
        """What the person wrote with their answer. This waits for it."""
        return str((self.rejected or self.approved).message.meta.get("comment", ""))


class Ask(Node):
    """Asks the run's conversation a question. Its result is the answer."""

    idempotent = True
    only_asks = True
    inputs = (1, 1)
    input_name = "question"
    produces = ("text",)

    async def run(self, ctx: Context[contract.Settings]) -> str:
        answer = await ctx.ask(ctx.input.text, message=Message(*ctx.input.files))
        return (answer and answer.text) or ""
