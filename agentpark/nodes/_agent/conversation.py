"""What an agent's model sees: a window of its memory, then the exchange in progress."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from agentpark.capabilities.results import FOR_THE_MODEL
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Meta, Part, Text, ToolCall
from agentpark.engine.context import Context
from agentpark.nodes._agent.compaction import size_of, with_digest, with_shorter_results
from agentpark.nodes._agent.settings import DEFAULT_HISTORY, AgentSettings
from agentpark.providers import Turn
from agentpark.store.memory import Remembered
from agentpark.store.steps import StepRecord


class Conversation:
    def __init__(self, ctx: Context[AgentSettings], question: Message) -> None:
        self._ctx = ctx
        self._window = _window_of(ctx)
        self._read = (0, 0)  # the first id and the number of the messages read from memory
        self._halved = 0
        self.earlier = self._recall() if self._window else []
        self.exchange = [Turn("user", question)]
        self._work: list[Turn] = []  # the exchange's calls and results, as far as they are still shown
        self._question = self.exchange[0]
        self._pictures: list[Turn] = []
        self._taken = 1
        self._size = self._measure()

    def turns(self) -> list[Turn]:
        """What the model is sent. Memory keeps the whole."""
        new, self._taken = self.exchange[self._taken :], len(self.exchange)
        self._work += new
        self._size += sum(map(size_of, new))
        while self._size > self._ctx.settings.max_context_chars and self.shorten():
            self._ctx.notice("The conversation is over `max_context_chars`, so its older parts are left out.")
        return [*self.earlier, self._question, *self._work, *self._pictures]

    def show(self, pictures: Message | None) -> None:
        """The tools' newest pictures follow their results. Memory keeps none."""
        if pictures:
            self._pictures = [Turn("user", pictures)]

    def withdraw_pictures(self) -> str:
        """Tell the model that it cannot see them, and give their names. Empty if there are none that it can spare."""
        shown = self._pictures[0].message if self._pictures else Message()
        if not shown.files or FOR_THE_MODEL in shown.parts:
            return ""
        names = ", ".join(file.name for file in shown.files)
        self.show(Message.of(f"[These pictures from your tools cannot be shown to you: {names}.]"))
        return names

    def outline(self, *, with_results: bool) -> dict[str, Any]:
        """The references and counts from which `request.py` makes the last `turns()` again."""
        outline: dict[str, Any] = {"earlier": (*self._read, len(self.earlier))} if self._read[1] else {}
        if any(cut := (self._taken - 1 - len(self._work), self._halved)):
            outline["cut"] = cut
        if with_results and self._taken > 1:
            outline["results"] = loads(self._ctx.store.payloads.put_message(_stored(self.exchange[-1])))
        if self._pictures:
            outline["pictures"] = loads(self._ctx.store.payloads.put_message(self._pictures[0].message))
        return outline

    def _measure(self) -> int:
        """Without the question, which is never shortened."""
        return sum(map(size_of, (*self.earlier, *self._work)))

    def _recall(self) -> list[Turn]:
        ctx, memory, key = self._ctx, self._ctx.store.memory, self._ctx.memory_key
        if "seen" not in ctx.state:  # a retry or a resume sees what the first try saw
            base, before = ctx.execution.base, self._step_in_base()
            ctx.remember(seen=(before.state() if before else {}).get("seen", memory.last_id(key)))
            last = memory.newest(key, 1, without_run=ctx.run.key) if ctx.execution.replaces_turns else []
            # Never the turn of a later run, nor that of an earlier message.
            if last and (before and before.run == last[0].run if base else not self._owes_a_turn(last[0].run)):
                ctx.remember(replaces=last[0].run)
        rows = memory.newest(key, self._window, up_to=ctx.state["seen"], without_run=ctx.state.get("replaces"))
        self._read = (rows[0].id if rows else 0, len(rows))
        return as_history(rows)

    def _owes_a_turn(self, since: int) -> bool:
        """Whether a message has come since that run which this agent never answered, as after a failure."""
        store, run = self._ctx.store, self._ctx.run
        later = store.runs.newest(graph=run.graph, conversation=run.conversation, after=since, before=run.key)
        return any(
            (step := store.steps.get(other.key, self._ctx.path))
            and step.status != "done"
            and not (other.plan and store.payloads.get(other.plan).get("replaces"))
            for other in later
        )

    def _step_in_base(self) -> StepRecord | None:
        """In a retry or a fork, this agent's step as it really ran before."""
        ctx, steps = self._ctx, self._ctx.store.steps
        was = steps.get(ctx.execution.base, ctx.path) if ctx.execution.base else None
        return steps.get(was.origin, ctx.path) if was and was.origin else was

    def shorten(self) -> bool:
        """Halve the earlier messages, else this exchange's calls, else the last results. False if nothing can go."""
        if self.earlier:
            self.earlier = _from_a_clean_start(self.earlier[(len(self.earlier) + 1) // 2 :])
        elif len(self._work) > 2:
            del self._work[: len(self._work) // 4 * 2]
            self._halved = 0
            self._question = with_digest(self.exchange[0], self.exchange[1 : self._taken - len(self._work)])
        elif self._work and (shorter := with_shorter_results(self._work[1])):
            self._work[1] = shorter
            self._halved += 1
        else:
            return False
        self._size = self._measure()
        return True

    def save(self) -> None:
        ctx = self._ctx
        if self._window and not ctx.execution.frozen:
            turns = [(turn.role, _stored(turn)) for turn in self.exchange]
            ctx.store.memory.save_turn(ctx.memory_key, ctx.run.key, ctx.path, turns, replaces=ctx.state.get("replaces"))


def is_empty(inputs: list[Message]) -> bool:
    """Judged part by part: the `.text` of a photo with a blank caption is blank too."""
    return not any(_says_something(part) for message in inputs for part in message.parts)


def _says_something(part: Part) -> bool:
    if isinstance(part, Meta):
        return bool(part.meta) and not part.private
    return isinstance(part, ToolCall) or bool(Message(part).text.strip())


def question_of(inputs: list[Message]) -> Message:
    if not is_empty(inputs):
        return inputs[0] if len(inputs) == 1 else Message(*(part for message in inputs for part in message.parts))
    return Message.of("Go ahead.")  # services refuse a request without a user's message


def as_history(rows: list[Remembered]) -> list[Turn]:
    return _from_a_clean_start(_bridged([restored(row.role, row.message) for row in rows]))


def _window_of(ctx: Context[AgentSettings]) -> int:
    if ctx.settings.history is not None:
        return ctx.settings.history
    # Unrelated calls from a script must not share a conversation by chance.
    is_one_off = ctx.run.kind == "node" and not ctx.step.arguments.name
    return 0 if ctx.in_body or is_one_off or ctx.store.queue.cause(ctx.run.key).no_history else DEFAULT_HISTORY


def _from_a_clean_start(turns: list[Turn]) -> list[Turn]:
    """From the first question, else from the first plain answer: services refuse to begin amid tool calls."""
    starts = [n for n, turn in enumerate(turns) if turn.role == "user"]
    starts = starts or [n for n, turn in enumerate(turns) if not turn.message.tool_calls]
    return turns[starts[0] :] if starts else []


def _bridged(turns: list[Turn]) -> list[Turn]:
    """Where a question was deleted, something must stand for it: some services refuse two answers in a row."""
    bridged: list[Turn] = []
    for turn in turns:
        if bridged and bridged[-1].role == turn.role == "assistant":
            bridged.append(Turn("user", Message.of("[A message was deleted.]")))
        bridged.append(turn)
    return bridged


def _stored(turn: Turn) -> Message:
    """Each result follows its call as a text part, which the store shares with the tool's own step."""
    if turn.role != "tool":
        return turn.message
    calls = turn.message.tool_calls
    return Message(*(part for call in calls for part in (replace(call, args={}, result=""), Text(call.result))))


def restored(role: Any, message: Message) -> Turn:
    if role == "tool":
        texts = [part.text for part in message.parts if isinstance(part, Text)]
        message = Message(*(replace(call, result=text) for call, text in zip(message.tool_calls, texts, strict=True)))
    return Turn(role, message)
