"""Reads the settings of a notebook's triggers, without running any node."""

from __future__ import annotations

import os
import subprocess
import sys
from typing import Any

from agentpark.core.contract import Settings, check_settings
from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps, loads
from agentpark.core.park import Park
from agentpark.core.processes import OWN_SESSION, kill_tree, reaper
from agentpark.nodes._registry import BUILT_IN, built_in
from agentpark.notebook.cells import Notebook
from agentpark.notebook.outline import OutlineNode

EVALUATION_SECONDS = 30


def armed_nodes(notebook: Notebook) -> list[OutlineNode]:
    return [node for node in notebook.outline.nodes.values() if node.kind.is_trigger and not node.cell.text.is_disabled]


def trigger_settings(park: Park, notebook: Notebook) -> dict[str, dict[str, Any]]:
    """Each trigger's own settings as JSON values, checked."""
    nodes = armed_nodes(notebook)
    given = {node.name: _literals(node) for node in nodes}
    if computed := [name for name, settings in given.items() if settings is None]:
        given |= _evaluate(park, notebook, computed)
    return {node.name: _checked(park, notebook, node, given[node.name] or {}) for node in nodes}


def is_own_setting(name: str) -> bool:
    return name not in Settings.model_fields and name not in ("name", "after", "text")


def error_at(notebook: Notebook, node: OutlineNode, error: object) -> UsageError:
    return UsageError(f"{notebook.path.name}:{node.call.lineno}: `{node.name}` cannot be armed. {error}")


def _literals(node: OutlineNode) -> dict[str, Any] | None:
    """None if some have to be computed."""
    return None if any(map(is_own_setting, node.expressions)) else node.settings


def _checked(park: Park, notebook: Notebook, node: OutlineNode, given: dict[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in given.items() if is_own_setting(name)}
    if node.kind.name in BUILT_IN:
        model = built_in(node.kind.name).settings_model(own)
        try:
            check_settings(node.kind.name, model, own)
        except UsageError as error:
            raise error_at(notebook, node, error) from None
    if own.get("secret_env") and not park.secrets.get(own["secret_env"]):
        raise error_at(notebook, node, "The variable that `secret_env` names is not set. Put it in the park's .env.")
    return dict(loads(dumps(own)))


def start_python(park: Park, module: str) -> subprocess.Popen[bytes]:
    """A process for the user's code, with pipes. It dies with this one."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=park.root,
        env=os.environ | {"AGENTPARK_HOME": str(park.root)},
        **OWN_SESSION,
    )
    reaper.note(process.pid, "running")
    return process


def _evaluate(park: Park, notebook: Notebook, names: list[str]) -> dict[str, Any]:
    job = dumps({"path": str(notebook.path), "source": notebook.source, "nodes": names})
    reply = {"error": f"{notebook.path.name} ended the process that computed its triggers' settings. Use literals."}
    with start_python(park, "agentpark.service.evaluate") as process:
        try:
            reply = loads(process.communicate(job.encode(), EVALUATION_SECONDS)[0].decode() or dumps(reply))
        except subprocess.TimeoutExpired:
            kill_tree(process.pid, group=True)
            reply = {"error": f"The settings of `{names[0]}` took over {EVALUATION_SECONDS} s. Make them quicker."}
    reaper.note(process.pid, "over")
    if "error" in reply:
        raise UsageError(park.secrets.mask(reply["error"]))
    return dict(loads(park.secrets.mask_json(dumps(reply["settings"]))))
