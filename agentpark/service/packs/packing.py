"""Makes a pack."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import ValidationError

from agentpark.capabilities.plugins import Plugin, find_plugins
from agentpark.capabilities.skills.folders import Skill
from agentpark.capabilities.sources import all_servers, all_skills
from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park
from agentpark.core.safety import mask_for_others
from agentpark.service.file_changes import digest
from agentpark.service.packs.archive import KINDS, Kind, Manifest, Pack, check_paths
from agentpark.service.packs.code import Code
from agentpark.service.packs.collecting import Collector
from agentpark.service.packs.survey import Survey

FIRST_VERSION = "0.1.0"
# A key of no known shape still gives itself away by its label.
_LABELLED_KEY = re.compile(
    r"(?:(?:(?:api|access|secret)[_-]?key|(?-i:\bKEY)|secret|token|password)[\"']?\s{0,3}[=:]\s{0,3}[\"']|Bearer "
    r"|(?:(?:api|access|secret)[_-]?key|secret|token|password)(?:=|: )(?=[\w+/-]{20,200}={0,2}(?:[\s&\"']|$)))"
    r"(?=[\w.+/-]{0,200}\d)(?=[\w.+/-]{0,200}(?-i:[a-z]))(?![\w.+/-]{0,200}(?:your|example|xxxx))[\w.+/-]{20}",
    re.IGNORECASE,
)


def list_packable(park: Park) -> list[str]:
    """Each as KIND:NAME."""
    collector = Collector(park)
    names = {
        "graph": park.graph_ids(),
        "tool": sorted(collector.definitions("tool")),
        "skill": [each.name for each in all_skills(park) if each.file.is_relative_to(park.root) and not each.error],
        "node": sorted(collector.definitions("node")),
        "plugin": [plugin.name for plugin in find_plugins(park) if plugin.source == "park"],
    }
    return [f"{kind}:{name}" for kind in KINDS for name in names[kind]]


def make_pack(
    park: Park,
    item: str,
    *,
    name: str = "",
    version: str = "",
    description: str = "",
    include: Sequence[Path] = (),
    requires: Sequence[str] = (),
) -> tuple[Pack, list[str]]:
    """The pack of `item`, a name or KIND:NAME, and notes on what it lacks."""
    kind, named = _identified(park, item)
    collector = Collector(park)
    main = collector.add(kind, named)
    for path in include:
        collector.add_path(Path(os.path.abspath(park.root / path)))
    files = dict(sorted(collector.files.items()))
    check_paths(files)
    _refuse_secrets(park, collector)
    survey = Survey(files)
    described: list[Skill | Plugin] = [*all_skills(park), *find_plugins(park)]
    own = next((each for each in described if each.file == main), None)
    code = survey.code.get(main.relative_to(park.root).as_posix())
    try:
        manifest = Manifest(
            name=name or re.sub(r"[^\w.-]+", "-", main.stem if kind == "graph" else named).strip("-.")[:64],
            version=version or (own.version if own else "") or FIRST_VERSION,
            kind=kind,
            description=mask_for_others(park, description or (own.description if own else _about(code, named)))[:1024],
            requires=_merged(requires, sorted(collector.requires, key=lambda wanted: (">=" in wanted, wanted))),
            modes=sorted(survey.modes),
            secrets=sorted(survey.secrets),
            files={path: digest(content) for path, content in files.items()},
            executable=sorted(at for at, path in collector.origins.items() if path.stat().st_mode & 0o100),
        )
    except ValidationError as error:
        raise UsageError(f"The pack cannot be made. {explain_invalid(error)} Use --name or --version.") from None
    return Pack(manifest, files), list(dict.fromkeys(collector.notes))


def _identified(park: Park, item: str) -> tuple[Kind, str]:
    known = list_packable(park)
    path = Path(os.path.abspath(item))
    if item.endswith(".py") and path.parent.name not in ("functions", "nodes"):
        return "graph", item
    kind, _, name = item.partition(":")
    matches = [each for each in known if item in (each, each.partition(":")[2])]
    if not matches and kind in KINDS:
        raise not_found(kind, name, [each.partition(":")[2] for each in known if each.startswith(f"{kind}:")])
    if not matches:
        raise not_found("graph, tool, skill, node or plugin", item, [each.partition(":")[2] for each in known])
    if len(set(matches)) > 1:
        raise UsageError(f"Several things are named {item}. Write one of: {', '.join(matches)}.")
    kind, _, name = matches[0].partition(":")
    return cast("Kind", kind), name


def _merged(*groups: Sequence[str]) -> list[str]:
    """One requirement a package: the first that names it."""
    first: dict[str, str] = {}
    for wanted in (wanted for group in groups for wanted in group):
        try:
            first.setdefault(re.sub(r"[-_.]+", "-", Requirement(wanted).name).lower(), wanted)
        except (InvalidRequirement, TypeError):
            raise UsageError(f"'{wanted}' is not a requirement. Write it as for pip, such as httpx>=0.29.") from None
    return [first[name] for name in sorted(first) if name not in ("agentpark", "marimo")]


def _about(code: Code | None, name: str) -> str:
    """The first sentences of a definition's docstring, or of a notebook's prose."""
    if code is None:
        return ""
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    texts = [ast.get_docstring(each) or "" for each in code.nodes if isinstance(each, kinds) and each.name == name]
    prose = [call.args[0] for call in code.calls if code.called(call) == "md" and call.args]
    texts += [str(each.value) for each in prose if isinstance(each, ast.Constant)]
    paragraphs = (" ".join(paragraph.split()) for text in texts for paragraph in re.split(r"\n\s*\n", text))
    return next((paragraph for paragraph in paragraphs if paragraph and not paragraph.startswith("#")), "")


def _refuse_secrets(park: Park, collector: Collector) -> None:
    park.secrets.refresh()
    for server in all_servers(park):
        server.mask_keys(park)
    places = [
        f"{collector.origins[name].relative_to(park.root).as_posix()}:{line}"
        for name, content in collector.files.items()
        if any(_lines_with_secrets(park, content))
        for line in list(_lines_with_secrets(park, collector.origins[name].read_bytes())) or [1]
    ]
    if places:
        raise UsageError(
            f"A secret stands at {', '.join(sorted(set(places))[:20])}. Nothing was packed. Put it in .env, and read "
            'it with Park.find().secrets.get("NAME"), or as ${NAME} in mcp.json.'
        )


def _lines_with_secrets(park: Park, content: bytes) -> Iterator[int]:
    text = content.replace(b"\0", b"").decode(errors="replace")  # without the zeros, UTF-16 shows its keys too
    masked = _LABELLED_KEY.sub("‹masked›", mask_for_others(park, text))
    if masked != text:
        lines, after = text.split("\n"), masked.split("\n")
        differing = [number for number, pair in enumerate(zip(lines, after, strict=False), 1) if pair[0] != pair[1]]
        yield from differing if len(lines) == len(after) else differing[:1]  # a key of several lines shifts the rest
