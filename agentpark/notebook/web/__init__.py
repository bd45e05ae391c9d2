"""The card and the run bar: custom elements written as plain ES modules."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent
# The only forms of import and export that these modules use.
_IMPORT = re.compile(r'^import (\{[^}]*\}|\w+) from "\./([^"]+)"(?: with \{ type: "css" \})?;$', re.M)
_DECLARATION = re.compile(r"^export (?=(?:const|class|function) (\w+))", re.M)
_EXPORT_LIST = re.compile(r"\bexport\{([^}]*)\};")
_INDENT_AND_COMMENTS = re.compile(r"^ *(?://.*\n)?", re.M)


@cache
def bundle() -> str:
    """One self-contained ES module that defines the elements once. It declares no names, so code may be appended."""
    modules: dict[str, str] = {}
    _add("index.js", modules)
    body = "".join(f'modules["{name}"] = (() => {{\n{code}\n}})();\n' for name, code in modules.items())
    return f'if (!customElements.get("agentpark-card")) {{\nconst modules = {{}};\n{body}}}\n'


def _add(name: str, modules: dict[str, str]) -> None:
    """Add a module, as the body of a function that returns its exports, after those that it imports."""
    if name in modules:
        return
    source = (_FOLDER / name).read_text(encoding="utf-8")
    if name.startswith("vendor/"):
        modules[name] = _EXPORT_LIST.sub(
            lambda m: "return{" + re.sub(r"([\w$]+) as (\w+)", r"\2:\1", m[1]) + "}", source
        )
        return
    source = _INDENT_AND_COMMENTS.sub("", source)
    if name.endswith(".css"):
        modules[name] = f"const sheet = new CSSStyleSheet(); sheet.replaceSync({json.dumps(source)}); return sheet;"
        return
    for _, imported in _IMPORT.findall(source):
        _add(imported, modules)
    code = _IMPORT.sub(r'const \1 = modules["\2"];', _DECLARATION.sub("", source))
    modules[name] = f"{code}return {{{', '.join(_DECLARATION.findall(source))}}};"
