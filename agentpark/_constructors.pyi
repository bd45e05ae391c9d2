# Generated from the settings models. To bring it up to date: python -m agentpark.notebook.constructors
# ruff: noqa
# fmt: off
from agentpark.engine.port import Port
from agentpark.nodes._agent import Agent as _Agent
from agentpark.nodes._console import ConsoleCommand as _ConsoleCommand
from agentpark.nodes._people import Approval as _Approval, Ask as _Ask
from agentpark.nodes._repeat import Loop as _Loop, Map as _Map
from agentpark.nodes._routing import MultiInput as _MultiInput, Switch as _Switch
from agentpark.nodes._save_file import SaveFile as _SaveFile
from agentpark.nodes._text import Append as _Append, Echo as _Echo, InputOutputTest as _InputOutputTest, Response as _Response
from agentpark.nodes._triggers import Clock as _Clock, OnEvent as _OnEvent, TimerTrigger as _TimerTrigger, Trigger as _Trigger, Webhook as _Webhook
from agentpark.notebook.event import Event as _Event
from agentpark.notebook.subgraph import Subgraph as _Subgraph
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from pydantic.main import BaseModel
from typing import Any, Literal

__all__ = ['Agent', 'Append', 'Approval', 'Ask', 'Clock', 'ConsoleCommand', 'Echo', 'Event', 'InputOutputTest', 'Loop', 'Map', 'MultiInput', 'OnEvent', 'Response', 'SaveFile', 'Subgraph', 'Switch', 'TimerTrigger', 'Trigger', 'Webhook']

class Agent(_Agent):
    """Asks a model, runs the tools that it calls, and gives its answer. It remembers each conversation.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; chosen for you if unset.
        mode: chat, imagechat (it may draw), vision_understand or gui_agent.
        system_prompt: Standing instructions for the model.
        tools: Functions, or the names of built-in tools and of those in functions/.
        mcp_servers: MCP servers, from mcp.json, whose tools it may use.
        allow: Calls that need no approval: a tool, or such as 'run_command(git log *)'.
        history: How many earlier messages the model sees; 0 for none. If unset, 40 outside bodies.
        thinking: Whether the model reasons first; the model's choice if unset.
        reasoning_effort: How hard it reasons, such as low, medium or high.
        web_search: Whether the provider may search the web, and cite what it finds.
        output: A pydantic model that the answer must fit.
        temperature: How much the answers vary.
        max_tokens: The longest that one reply may be.
        max_turns: The most model calls for one answer, before it asks you.
        max_context_chars: A longer conversation is compacted for the model.
        max_result_chars: The most that the model sees of a tool's result; twice this for a whole turn.
        retries: How many more times to try a model call that fails; 3 if unset.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        *inputs: object,
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        mode: str | Port = ...,
        system_prompt: str | Port = ...,
        tools: Sequence[str | Callable[..., Any] | Port] | Port = ...,
        mcp_servers: Sequence[str | Port] | Port = ...,
        allow: Sequence[str | Port] | Port = ...,
        history: int | None | Port = ...,
        thinking: bool | None | Port = ...,
        reasoning_effort: str | None | Port = ...,
        web_search: bool | Port = ...,
        output: type[BaseModel] | None | Port = ...,
        temperature: float | None | Port = ...,
        max_tokens: int | None | Port = ...,
        max_turns: int | Port = ...,
        max_context_chars: int | Port = ...,
        max_result_chars: int | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Append(_Append):
    """Gives its input, with text added at the end.

    Args:
        text: Text to put after the input.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: str | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Approval(_Approval):
    """Asks the owner. Its input goes on through `.approved`, as edited, or through `.rejected`.

    The node itself fires only on approval. A request that expires is rejected.

    Args:
        question: What the owner is asked.
        expires: Seconds after which it is rejected.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        question: str | Port = ...,
        expires: timedelta | float | str | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Ask(_Ask):
    """Asks the run's conversation a question. Its result is the answer.

    Args:
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        question: object = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Clock(_Clock):
    """Starts runs at an interval or by a cron line, while its graph is started.

    Args:
        timezone: A zone such as Europe/Paris; this machine's if unset.
        missed: What to do about times that passed while nothing was running.
        max_lateness: Seconds after which a missed time is not made up.
        days: Days between runs, of 24 hours each.
        hours: Hours between runs.
        minutes: Minutes between runs; 1 if nothing else says when.
        seconds: Seconds between runs.
        cron: In place of an interval: minute, hour, day, month and weekday.
        count: How many runs to start; endless if unset.
        overlap: What to do when the last run is still going.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: object = ...,
        timezone: str | None | Port = ...,
        missed: Literal['skip', 'once', 'all'] | Port = ...,
        max_lateness: float | None | Port = ...,
        days: float | Port = ...,
        hours: float | Port = ...,
        minutes: float | Port = ...,
        seconds: float | Port = ...,
        cron: str | None | Port = ...,
        count: int | None | Port = ...,
        overlap: Literal['skip', 'queue', 'allow'] | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class ConsoleCommand(_ConsoleCommand):
    """Runs a command. With `command`, the input is its stdin; without, the input is the command.

    Args:
        command: A command line, or a program and its arguments.
        shell: Run a command line in the system's shell. A list never uses one.
        check: Fail when the exit code is not zero.
        encoding: The encoding of the command's input and output.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        command: str | Sequence[str | Port] | None | Port = ...,
        shell: bool | Port = ...,
        check: bool | Port = ...,
        encoding: str | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Echo(_Echo):
    """Gives its input, after a prefix.

    Args:
        prefix: Text to put before the input.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        prefix: str | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Event(_Event):
    """Forwards its input, and starts a run with it at every `OnEvent` of that key in any started graph.

    Args:
        key: The event's name, shared by all graphs.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        key: str | Port,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class InputOutputTest(_InputOutputTest):
    """Tries out wiring: ports [0] to [2] give each input after a prefix, and [3] gives them all.

    Args:
        prefix: Text that marks each output.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        input2: object = ...,
        input3: object = ...,
        /,
        *,
        prefix: str | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Loop(_Loop):
    """Feeds each pass's result to the next, `count` times or `until` a test holds. Its result is the last pass.

    Args:
        body: Takes the last pass's message; returns a node or a value.
        count: The most passes; None for no limit.
        until: Takes each pass's result; true ends the loop.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        body: Callable[..., Any] | Port,
        count: int | None | Port = ...,
        until: Callable[..., Any] | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Map(_Map):
    """Runs a body for each item of a list. `.data` lists each result's data, else its text, in input order.

    Args:
        body: Takes one item; returns a node or a value.
        concurrency: How many items are in progress at once.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        items: object = ...,
        body: Callable[..., Any] | Port,
        concurrency: int | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class MultiInput(_MultiInput):
    """Joins its inputs in order. It fires once, after all have settled, with those that were not skipped.

    Args:
        separator: Text to put between the inputs.
        across_runs: Hold inputs from different runs until each has come.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        *inputs: object,
        separator: str | Port = ...,
        across_runs: bool | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class OnEvent(_OnEvent):
    """Starts a run with the input of each `Event` that has its key, while its graph is started.

    Args:
        key: The event's name, shared by all graphs.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        /,
        *,
        key: str | Port,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Response(_Response):
    """Gives a fixed text once its input has come.

    Args:
        text: The reply. Without one, the input is passed on.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: str | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class SaveFile(_SaveFile):
    """Saves its input and passes it on, with the file's location as `path` in its meta.

    Text is saved as .md and data as .json, unless `file_name` has an extension. Files in the input are copied.

    Args:
        file_path: The folder to save in. It is created if need be.
        file_name: The file to write or replace. Without one, a free name is made from the content.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        file_path: Path | str | Port = ...,
        file_name: str | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Subgraph(_Subgraph):
    """Runs another notebook as one node. Its input goes to that graph's trigger.

    Args:
        graph: A name in workspaces/, or a notebook's path.
        output: The node that gives the result; the last to feed no other if unset.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        graph: str | Path | Port,
        output: str | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Switch(_Switch):
    """Forwards its input to the first case that matches, else to ["default"].

    A text matches whatever its letter case, surrounding space and final full stop. A function is given the message.

    Args:
        on: What to test; the input if unset.
        cases: For each port, the value to match or a function that tests.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        on: Any | Port = ...,
        cases: Mapping[str, Any | Port] | Port,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class TimerTrigger(_TimerTrigger):
    """Starts one run at a date and time, once its graph is started.

    Args:
        timezone: A zone such as Europe/Paris; this machine's if unset.
        missed: What to do about times that passed while nothing was running.
        max_lateness: Seconds after which a missed time is not made up.
        at: When, as in '2030-03-04 17:30' or 'tomorrow 9am'.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: object = ...,
        timezone: str | None | Port = ...,
        missed: Literal['skip', 'once', 'all'] | Port = ...,
        max_lateness: float | None | Port = ...,
        at: str | datetime | date | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Trigger(_Trigger):
    """Starts a run by hand, from the CLI or through the API. The run's input replaces its text.

    Args:
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: object = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class Webhook(_Webhook):
    """Starts a run for each HTTP delivery, and gives its JSON, form, text or files.

    Args:
        secret_env: The variable with the HMAC-SHA256 key that signs each body. If unset, the URL is secret.
        signature_header: The header that holds the signature.
        id_header: The header that names a delivery, if it is none of the usual.
        wait: Seconds that the sender is kept waiting for the result.
        retries: How many more times to try after a failure.
        timeout: Seconds that one try may take.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        input1: object = ...,
        /,
        *,
        text: object = ...,
        secret_env: str | None | Port = ...,
        signature_header: str | Port = ...,
        id_header: str | None | Port = ...,
        wait: float | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...
