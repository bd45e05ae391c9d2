"""The import as a whole. Everything is read and translated before anything is written."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import tomlkit

from agentpark.core.contract import OWNER
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park
from agentpark.core.safety import mask
from agentpark.notebook.cells import Notebook
from agentpark.service import companion
from agentpark.service.editing import hidden_module
from agentpark.service.file_changes import changing
from agentpark.service.importing.capabilities import import_servers, import_skills, note_the_rest
from agentpark.service.importing.conversations import Conversation
from agentpark.service.importing.nodes import Translator
from agentpark.service.importing.notebooks import NotebookWriter
from agentpark.service.importing.providers import import_providers
from agentpark.service.importing.source import COMPANION, Json, OldGraph, Source, folders_in
from agentpark.service.importing.target import Target
from agentpark.service.importing.wiring import Wiring
from agentpark.store import Store
from agentpark.store.memory import MemoryKey

Memories = list[tuple[MemoryKey, Path]]


def import_workspace(park: Park, folder: Path, *, dry_run: bool = False, skip_damaged: bool = False) -> Json:
    """`{files: {PATH: added, updated, unchanged or kept}, messages, new_messages, notes: [{where, what}]}`."""
    source = Source(_checked_root(park, folder))
    with nullcontext() if dry_run else changing(park):
        target = Target(park, source)
        memories = _plan(source, target)
        if source.damaged and not skip_damaged:
            listed = "".join(f"\n  {where}: {what}" for where, what in source.damaged[:30])
            advice = "Nothing was imported. Mend them, or add --skip-damaged to import the rest."
            raise UsageError(mask(park, f"These parts of {folder} cannot be read:{listed}\n{advice}"))
        if not dry_run:
            target.write()
        messages = new = 0
        for key, node_folder in memories:  # one at a time, since together they may be large
            conversation = Conversation(source, park, node_folder)
            messages += len(conversation.rows)
            if conversation.rows and not dry_run:
                conversation.copy_attachments()
                new += Store.of(park).memory.save_imported(key, conversation.rows)
    notes = dict.fromkeys([*((at, f"{what} It was left out.") for at, what in source.damaged), *source.notes])
    return {
        "files": target.outcomes,
        "messages": messages,
        "new_messages": new,
        "notes": [{"where": mask(park, where), "what": mask(park, what)} for where, what in notes],
    }


def _checked_root(park: Park, folder: Path) -> Path:
    root = folder.expanduser().resolve()
    if not any(any(root.glob(sign)) for sign in ("config/mod*Provider.json", "memories/*/**/config.json")):
        raise UsageError(
            f"{folder} is not a workspace of the original AgentPark. Name the folder that holds config/ and memories/."
        )
    if park.root.is_relative_to(root) or root.is_relative_to(park.memories):
        raise UsageError(f"The park, {park.root}, overlaps {folder}, which is never changed. Name another with --park.")
    return root


def _plan(source: Source, target: Target) -> Memories:
    config = source.read(source.root / "config" / "config.json") or {}
    providers, servers = import_providers(source, target), import_servers(source, target, config)
    translator = Translator(source, target.park, providers, import_skills(source, target), servers)
    graphs = list(source.graphs())
    senders = Counter(
        str(graph.nodes[id].settings.get("EventKey", "")).strip()
        for graph in graphs
        for id in {link.target for link in graph.links}
        if graph.nodes[id].type_id == "event_node"
    )
    memories = [memory for graph in graphs for memory in _plan_graph(graph, translator, target, senders)]
    memories += _plan_companion(translator, target)
    note_the_rest(source, config)
    return memories


def _plan_graph(graph: OldGraph, translator: Translator, target: Target, senders: dict[str, int]) -> Memories:
    park, pattern = target.park, "workspaces/{}.py"
    wanted = re.sub(r"[^\w-]+", "_", graph.id).lstrip("_")[:100] or "graph"
    try:
        writer = NotebookWriter(graph.title, Wiring(graph, translator, senders).steps)
        text = mask(park, writer.text())
        Notebook(park.root / pattern.format(wanted), text)
    except UsageError as error:
        translator.source.damage(translator.source.root / "memories" / graph.id, str(error))
        return []
    name = target.place(pattern, graph.id, wanted, lambda name: {pattern.format(name): text.encode()})
    if problem := hidden_module(name):
        translator.source.note(pattern.format(name), problem)
    return [(MemoryKey(name, OWNER, node), old.folder) for old, node in writer.memory_names()]


def _plan_companion(translator: Translator, target: Target) -> Memories:
    source, file = translator.source, target.park.root / "agentpark.toml"
    homes = [folder for folder in folders_in(source.root / "memories") if folder.name.lower() == COMPANION]
    # Later versions keep it one folder down, as the one node of a graph.
    places = [place for home in homes for place in (*folders_in(home), home) if (place / "config.json").is_file()]
    if not places or not (node := source.node(places[0], "agent_node")):
        return [(MemoryKey(companion.GRAPH, OWNER, companion.NODE), home) for home in homes]
    for other in places[1:]:
        if other not in homes:
            source.note(other, "A park has one companion, so this one was not carried over.")
    node.type_id = "agent_node"
    settings, own = translator.settings(node, "Agent", COMPANION), target.park.settings.get("companion", {})
    if differing := [key for key in settings if key in own and own[key] != settings[key]]:
        source.note(COMPANION, f"agentpark.toml sets these otherwise, and they are kept: {', '.join(differing)}.")
    if added := {key: value for key, value in settings.items() if key not in own and value is not None}:
        document = tomlkit.parse(read_text(file) if file.exists() else "")
        document.setdefault("companion", {}).update(added)
        target.merge_into(file.name, tomlkit.dumps(document))
    return [(MemoryKey(companion.GRAPH, OWNER, companion.NODE), node.folder)]
