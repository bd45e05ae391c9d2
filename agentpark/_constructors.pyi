# Generated from the settings models. To bring it up to date: python -m agentpark.notebook.constructors
# ruff: noqa
# fmt: off
from agentpark.desktop.actions import Action, Region
from agentpark.engine.port import Port
from agentpark.nodes._agent import Agent as _Agent
from agentpark.nodes._channels import ChannelReceiver as _ChannelReceiver, ChannelSender as _ChannelSender
from agentpark.nodes._coding import CodingTask as _CodingTask, MergeBranch as _MergeBranch
from agentpark.nodes._console import ConsoleCommand as _ConsoleCommand
from agentpark.nodes._generation import ImageGeneration as _ImageGeneration, ModelGeneration as _ModelGeneration, ModelTextureGeneration as _ModelTextureGeneration, VideoChangePerson as _VideoChangePerson, VideoGeneration as _VideoGeneration
from agentpark.nodes._gui import GuiAgent as _GuiAgent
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

__all__ = ['Agent', 'Append', 'Approval', 'Ask', 'ChannelReceiver', 'ChannelSender', 'Clock', 'CodingTask', 'ConsoleCommand', 'Echo', 'Event', 'GuiAgent', 'ImageGeneration', 'InputOutputTest', 'Loop', 'Map', 'MergeBranch', 'ModelGeneration', 'ModelTextureGeneration', 'MultiInput', 'OnEvent', 'Response', 'SaveFile', 'Subgraph', 'Switch', 'TimerTrigger', 'Trigger', 'VideoChangePerson', 'VideoGeneration', 'Webhook']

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
        notify: Where else to ask, such as "telegram" or "slack:#ops". False keeps it out of all chats.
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
        notify: Any | bool | None | Port = ...,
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

class ChannelReceiver(_ChannelReceiver):
    """Starts a run for each message from a paired or listed sender. In a chat, `/name` chooses it by its name.

    Args:
        channel: weixin, telegram, or a plugin's channel.
        account_id: Which of the channel's accounts, if it has several.
        active: Of an account's receivers, the one for chats that chose none by /name.
        auto_start: Listen as soon as the graph is started.
        poll_timeout_seconds: How long one poll waits for messages.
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
        channel: str | Port = ...,
        account_id: str | None | Port = ...,
        active: bool | Port = ...,
        auto_start: bool | Port = ...,
        poll_timeout_seconds: int | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class ChannelSender(_ChannelSender):
    """Sends its input's text and files to a chat, by default the one that started the run, and gives the result.

    Args:
        channel: weixin, telegram, slack, or a plugin's; that of the chat if unset.
        account_id: Which of the channel's accounts, if it has several.
        to_user_id: The recipient; the chat that started the run if unset.
        sender_name: A name to put before the text.
        timeout_seconds: How long each call to the service may take.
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
        channel: str | None | Port = ...,
        account_id: str | None | Port = ...,
        to_user_id: str | int | None | Port = ...,
        sender_name: str | Port = ...,
        timeout_seconds: float | Port = ...,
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

class CodingTask(_CodingTask):
    """Has a coding agent work on a branch of its own, which starts from the commits of the tasks that feed it.

    Its text is the agent's summary. Its data has `task`, `summary`, `branch`, `commit`, `worktree`, `diff` and `cost`.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        agent: The CLI that does the work.
        command: Another CLI, in place of `agent`. It may hold {prompt}, {prompt_file} and {model}.
        prompt: What to do. The inputs are added to it.
        role: Who the agent is to be, such as 'a strict reviewer'.
        model: The model; the CLI's own choice if unset.
        repo: The git repository; that of the tasks upstream if unset.
        base: The branch or commit that a first task starts from; HEAD if unset.
        follows: The id of an earlier task to carry on, in its session and worktree.
        attachments: Files for the agent to read. They are not committed.
        check: A command that has to pass in the worktree, such as 'pytest -q'.
        repairs: How often a failed check goes back to the agent.
        approval: With manual, it asks you before it starts.
        review: Show you the diff, and ask, before anything downstream starts.
        allow: Commands that need no approval, such as 'npm test *'.
        priority: Higher goes first when the pool is full.
        env: Further variables to pass on, from the environment or the park's .env.
        retries: How many more times to try after a failure.
        timeout: Seconds that one turn or check may take, without waits; 1800 if unset.
        working_path: The folder that relative paths start from; the park if unset.
        idempotent: Safe to repeat: after a crash, run it again without asking.
        skills: Skills that the node may use.
        plugins: Plugins that the node may use.
    """

    def __init__(
        self,
        *inputs: object,
        budget: float | str | None | Port = ...,
        agent: Literal['claude', 'codex', 'gemini'] | Port = ...,
        command: str | Sequence[str | Port] | None | Port = ...,
        prompt: str | Port = ...,
        role: str | Port = ...,
        model: str | None | Port = ...,
        repo: Path | str | None | Port = ...,
        base: str | None | Port = ...,
        follows: str | None | Port = ...,
        attachments: Sequence[Path | str | Port] | Port = ...,
        check: str | None | Port = ...,
        repairs: int | Port = ...,
        approval: Literal['auto', 'manual'] | Port = ...,
        review: bool | Port = ...,
        allow: Sequence[str | Port] | Port = ...,
        priority: int | Port = ...,
        env: Sequence[str | Port] | Port = ...,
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

class GuiAgent(_GuiAgent):
    """Does a task on the desktop: a vision model looks, clicks and types until a second look confirms it is done.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        instruction: The task. An input is added to it.
        provider: A provider whose model sees images; chosen for you if unset.
        mode: The mode that the planner's provider must have.
        system_prompt: Replaces the planner's standing instructions.
        planner_timeout_seconds: How long one try at a plan may take.
        verify_on_finish: Whether a second look must confirm that the task is done.
        verify_provider: The verifier's provider; the planner's if unset.
        verify_mode: The mode that the verifier's provider must have.
        verify_prompt: Replaces the verifier's standing instructions.
        verify_timeout_seconds: How long one try at a verdict may take.
        capture_region: The left, top, width and height that it sees and points in; the main screen if unset.
        max_image_side: Screenshots are shrunk to this length.
        coordinates: How points are given: in pixels of the screenshot, or 0 to 1000 across it.
        dry_run: Plan and mark the first action, and touch nothing.
        mock_actions: Actions to take in order, in place of the planner's.
        max_steps: It fails if the task is not done after this many plans.
        retries: How many more times to try a model call that fails; 3 if unset.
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
        budget: float | str | None | Port = ...,
        instruction: str | Port = ...,
        provider: str | None | Port = ...,
        mode: str | Port = ...,
        system_prompt: str | Port = ...,
        planner_timeout_seconds: float | Port = ...,
        verify_on_finish: bool | Port = ...,
        verify_provider: str | None | Port = ...,
        verify_mode: str | Port = ...,
        verify_prompt: str | Port = ...,
        verify_timeout_seconds: float | Port = ...,
        capture_region: Region | Mapping[str, Any] | None | Port = ...,
        max_image_side: int | Port = ...,
        coordinates: Literal['pixels', 'thousandths'] | Port = ...,
        dry_run: bool | Port = ...,
        mock_actions: Sequence[Action | Mapping[str, Any] | Port] | Port = ...,
        max_steps: int | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class ImageGeneration(_ImageGeneration):
    """Makes an image from a prompt and reference images, with OpenAI, Gemini or Doubao.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; the first that can do this work if unset.
        filename_prefix: How the files' names begin.
        prompt: What to draw. The inputs' text is added to it.
        reference_images: Images to edit or follow, besides those in the inputs.
        model: The provider's image model if unset.
        aspect_ratio: Width to height; the model's choice if unset.
        image_size: 1K, 2K, 4K, or pixels such as 1536x1024.
        response_format: How it travels, where there is a choice.
        watermark: Whether Doubao marks the image as generated.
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
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        filename_prefix: str | Port = ...,
        prompt: str | Port = ...,
        reference_images: Any | Port = ...,
        model: str | None | Port = ...,
        aspect_ratio: Literal['1:1', '2:3', '3:2', '3:4', '4:3', '4:5', '5:4', '9:16', '16:9', '21:9', '1:4', '4:1', '1:8', '8:1'] | None | Port = ...,
        image_size: str | None | Port = ...,
        response_format: Literal['url', 'b64_json'] | Port = ...,
        watermark: bool | Port = ...,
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

class MergeBranch(_MergeBranch):
    """Merges the commits of the coding tasks that feed it into a branch. Uncommitted work is left as it is.

    Args:
        into: The branch; the one that the first task began on if unset.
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
        into: str | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class ModelGeneration(_ModelGeneration):
    """Makes a 3D model from a prompt or images, with Hyper3D's Rodin. The model is its first file.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; the first that can do this work if unset.
        filename_prefix: How the names of the model and its folder begin.
        prompt: What it should look like. The inputs' text is added to it.
        seed: Repeats a result.
        geometry_file_format: The model's format.
        hd_texture: Finer textures, from Gen-2.
        texture_mode: How much work goes into textures, with Gen-2.5.
        images: Up to 5 views, with those in the inputs. The first gives the materials.
        tier: The generation of Rodin, and its level of detail.
        material: The kind of textures.
        quality: How many faces, roughly.
        quality_override: The number of faces, in place of `quality`.
        mesh_mode: Quads or triangles.
        addons: HighPack gives 4K textures.
        bbox_width_y: The bounding box's width. Give all three or none.
        bbox_height_z: The bounding box's height.
        bbox_length_x: The bounding box's length.
        use_original_alpha: Uses the images' own transparency.
        ta_pose: Puts a figure in a T or A pose.
        preview_render: Adds a rendered picture of high quality.
        condition_mode: Gen-1: views of one thing, or a blend.
        mesh_simplify: Gen-1: simplifies the mesh.
        mesh_smooth: Gen-1: smooths the mesh.
        geometry_instruct_mode: Gen-2.5: how closely the shape follows the input.
        uhd_texture: Gen-2.5: the finest textures.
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
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        filename_prefix: str | Port = ...,
        prompt: str | Port = ...,
        seed: int | None | Port = ...,
        geometry_file_format: Literal['glb', 'usdz', 'fbx', 'obj', 'stl'] | Port = ...,
        hd_texture: bool | Port = ...,
        texture_mode: Literal['extreme-low', 'low', 'medium', 'high', 'extreme-high'] | None | Port = ...,
        images: Any | Port = ...,
        tier: Literal['Sketch', 'Regular', 'Detail', 'Smooth', 'Gen-2', 'Gen-2.5-Extreme-Low', 'Gen-2.5-Low', 'Gen-2.5-Medium', 'Gen-2.5-High', 'Gen-2.5-Extreme-High'] | Port = ...,
        material: Literal['PBR', 'Shaded', 'All', 'None'] | Port = ...,
        quality: Literal['high', 'medium', 'low', 'extra-low'] | None | Port = ...,
        quality_override: int | None | Port = ...,
        mesh_mode: Literal['Quad', 'Raw'] | Port = ...,
        addons: Sequence[Literal['HighPack'] | Port] | Port = ...,
        bbox_width_y: int | None | Port = ...,
        bbox_height_z: int | None | Port = ...,
        bbox_length_x: int | None | Port = ...,
        use_original_alpha: bool | Port = ...,
        ta_pose: bool | Port = ...,
        preview_render: bool | Port = ...,
        condition_mode: Literal['concat', 'fuse'] | None | Port = ...,
        mesh_simplify: bool | None | Port = ...,
        mesh_smooth: bool | None | Port = ...,
        geometry_instruct_mode: Literal['creative', 'faithful'] | None | Port = ...,
        uhd_texture: bool | None | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class ModelTextureGeneration(_ModelTextureGeneration):
    """Textures a 3D model after an image, with Hyper3D's Rodin. The model is its first file.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; the first that can do this work if unset.
        filename_prefix: How the model's and folder's names begin.
        prompt: What it should look like. The inputs' text is added to it.
        seed: Repeats a result.
        geometry_file_format: The model's format.
        hd_texture: Finer textures, from Gen-2.
        texture_mode: How much work goes into textures, with Gen-2.5.
        model_path: The model to texture; else the one in the inputs.
        image_path: The look to follow; else the image in the inputs.
        reference_scale: The scale of the reference image.
        material: The kind of textures.
        resolution: High is 4K, and Basic 2K.
        texture_delight: Takes the image's lighting out of the textures.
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
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        filename_prefix: str | Port = ...,
        prompt: str | Port = ...,
        seed: int | None | Port = ...,
        geometry_file_format: Literal['glb', 'usdz', 'fbx', 'obj', 'stl'] | Port = ...,
        hd_texture: bool | Port = ...,
        texture_mode: Literal['extreme-low', 'low', 'medium', 'high', 'extreme-high'] | None | Port = ...,
        model_path: Any | Port = ...,
        image_path: Any | Port = ...,
        reference_scale: float | None | Port = ...,
        material: Literal['PBR', 'Shaded', 'All'] | Port = ...,
        resolution: Literal['High', 'Basic'] | Port = ...,
        texture_delight: bool | None | Port = ...,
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

class VideoChangePerson(_VideoChangePerson):
    """Replaces the person in a video with the one in an image, with DashScope's Wan Animate Mix.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; the first that can do this work if unset.
        filename_prefix: How the file's name begins.
        public_base_url: The address at which the vendor reaches `agentpark serve`, to fetch local files.
        image_path: The new person; else the image in the inputs.
        video_path: The video to change; else the one in the inputs.
        mode: wan-pro is smoother, slower and dearer.
        watermark: Whether the video is marked as generated.
        check_image: Whether the vendor checks the image first.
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
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        filename_prefix: str | Port = ...,
        public_base_url: str | None | Port = ...,
        image_path: Any | Port = ...,
        video_path: Any | Port = ...,
        mode: Literal['wan-std', 'wan-pro'] | Port = ...,
        watermark: bool | Port = ...,
        check_image: bool | Port = ...,
        retries: int | Port = ...,
        timeout: float | None | Port = ...,
        working_path: Path | str | None | Port = ...,
        idempotent: bool | Port = ...,
        skills: Sequence[str | Port] | Port = ...,
        plugins: Sequence[str | Port] | Port = ...,
        name: str | None = ...,
        after: Port | Sequence[Port] | None = ...,
    ) -> None: ...

class VideoGeneration(_VideoGeneration):
    """Makes a video from a prompt, frames, or reference images, video and audio, with Doubao's Seedance.

    Args:
        budget: What it may spend before it asks you: dollars, or text such as '200k tokens'.
        provider: A provider's id; the first that can do this work if unset.
        filename_prefix: How the files' names begin.
        public_base_url: The address at which the vendor reaches `agentpark serve`, to fetch local files.
        prompt: What happens. The inputs' text is added to it.
        first_frame_path: The opening image; else the inputs' only image.
        last_frame_path: The closing image. It needs a first frame.
        reference_images: Up to 9 images to follow, in place of frames.
        reference_videos: Up to 3 videos to follow, 15 seconds in all.
        reference_audios: Up to 3 sounds to follow, 15 seconds in all.
        model: The provider's video model if unset.
        resolution: The model's own if unset.
        ratio: Width to height; the model's choice if unset.
        duration: Seconds, or -1 for the model's choice; 5 if unset.
        seed: Repeats a result. Not on Seedance 2.0.
        camera_fixed: Holds the camera still. Not on Seedance 2.0.
        generate_audio: Whether the video has sound, from Seedance 1.5.
        watermark: Whether the video is marked as generated.
        return_last_frame: Also gives the closing image, to begin another clip with.
        callback_url: Where the vendor posts each change.
        service_tier: flex is slower and cheaper. Not on 2.0.
        execution_expires_after: Seconds until the vendor gives the task up; two days if unset.
        safety_identifier: A fixed hash that stands for the user.
        web_search: Lets Seedance 2.0 search the web.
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
        budget: float | str | None | Port = ...,
        provider: str | None | Port = ...,
        filename_prefix: str | Port = ...,
        public_base_url: str | None | Port = ...,
        prompt: str | Port = ...,
        first_frame_path: Any | Port = ...,
        last_frame_path: Any | Port = ...,
        reference_images: Any | Port = ...,
        reference_videos: Any | Port = ...,
        reference_audios: Any | Port = ...,
        model: str | None | Port = ...,
        resolution: Literal['480p', '720p', '1080p', '4k'] | None | Port = ...,
        ratio: Literal['16:9', '4:3', '1:1', '3:4', '9:16', '21:9', 'adaptive'] | None | Port = ...,
        duration: int | None | Port = ...,
        seed: int | None | Port = ...,
        camera_fixed: bool | Port = ...,
        generate_audio: bool | Port = ...,
        watermark: bool | Port = ...,
        return_last_frame: bool | Port = ...,
        callback_url: str | None | Port = ...,
        service_tier: Literal['default', 'flex'] | None | Port = ...,
        execution_expires_after: int | None | Port = ...,
        safety_identifier: str | None | Port = ...,
        web_search: bool | Port = ...,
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
