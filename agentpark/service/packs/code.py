"""What a Python file imports and names, read without executing it."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator

from agentpark.core.errors import UsageError
from agentpark.notebook.edits.source import Source

LARGEST_CODE = 2_000_000  # bytes


class Code:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        if len(content) > LARGEST_CODE:
            raise UsageError(f"{path} is over {LARGEST_CODE:,} bytes of code. Move its data to files of their own.")
        try:
            with warnings.catch_warnings(action="ignore"):
                self.source = Source(content.decode(), path)
        except UsageError:
            raise
        except (ValueError, RecursionError, MemoryError):
            raise UsageError(f"{path} is not Python in UTF-8, or is nested too deep. Mend it.") from None
        self.nodes = list(ast.walk(self.source.tree))
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.texts = {node.value for node in self.nodes if isinstance(node, ast.Constant) and type(node.value) is str}
        self.imports = list(self._imports())
        self._aliases = {bound: name or module for module, name, bound in self.imports}
        self._own = {bound for module, _, bound in self.imports if module.partition(".")[0] == "agentpark"}
        self._own |= {node.name for node in self.nodes if isinstance(node, ast.ClassDef)} | {"super"}
        self.node_calls = [call for call in self.calls if self._makes_node(call)]
        # Only where a node takes `**settings` can a mapping be more than data.
        self._spreads = any(not keyword.arg for call in self.node_calls for keyword in call.keywords)
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    self._assigned[name].append(value)

    def _imports(self) -> Iterator[tuple[str, str, str]]:
        """Each module, the name taken from it, and what the file calls that. Relative ones begin with a dot."""
        for node in self.nodes:
            if isinstance(node, ast.Import):
                yield from ((alias.name, "", alias.asname or alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                yield from ((module, alias.name, alias.asname or alias.name) for alias in node.names)

    def _makes_node(self, call: ast.Call) -> bool:
        root = call.func
        while isinstance(root, ast.Attribute | ast.Call):
            root = root.value if isinstance(root, ast.Attribute) else root.func
        return (isinstance(root, ast.Name) and root.id in self._own) or self.called(call) == "partial"

    @property
    def defined(self) -> set[str]:
        """Its public functions and classes."""
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        return {each.name for each in self.source.tree.body if isinstance(each, kinds) and each.name[0] != "_"}

    def called(self, call: ast.Call) -> str:
        """The last part of what is called, under the name that it was imported by."""
        if isinstance(call.func, ast.Name):
            return self._aliases.get(call.func.id, call.func.id)
        return call.func.attr if isinstance(call.func, ast.Attribute) else ""

    def values_of(self, setting: str) -> Iterator[ast.expr]:
        """What nodes are given for it, as a keyword or in a mapping."""
        for call in self.node_calls:
            yield from (keyword.value for keyword in call.keywords if keyword.arg == setting)
        for node in self.nodes if self._spreads else ():
            if isinstance(node, ast.Call) and self.called(node) == "dict":
                yield from (keyword.value for keyword in node.keywords if keyword.arg == setting)
            elif isinstance(node, ast.Dict):
                pairs = zip(node.keys, node.values, strict=True)
                yield from (value for key, value in pairs if isinstance(key, ast.Constant) and key.value == setting)

    def constants_in(self, value: ast.expr) -> tuple[list[ast.Constant], bool]:
        """The texts that a value is made of, through lists and variables, and whether that is all that it can be."""
        found, is_whole, waiting, seen = [], True, [value], set()
        while waiting:
            match current := waiting.pop():
                case ast.Constant(str()):
                    found.append(current)
                case ast.List(items) | ast.Tuple(items):
                    waiting += items
                case ast.IfExp(_, first, second) | ast.BinOp(first, ast.Add(), second):
                    waiting += [first, second]
                case ast.Starred(inner):
                    waiting.append(inner)
                case ast.Name(name) if name in self._assigned:
                    waiting += [] if name in seen else self._assigned[name]
                    seen.add(name)
                case ast.Constant():
                    pass
                case _:
                    is_whole = False
        return found, is_whole

    def names_in(self, setting: str) -> tuple[set[str], set[str]]:
        """The names given for a setting and, if one is known only when it runs, every text that it might be."""
        values = [self.constants_in(value) for value in self.values_of(setting)]
        names = {str(constant.value) for constants, _ in values for constant in constants}
        return names, set() if all(is_whole for _, is_whole in values) else self.texts
