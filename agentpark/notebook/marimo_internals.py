"""Every use of marimo's private names for reading and running notebooks. Contract tests pin each one."""

from __future__ import annotations

import ast
import itertools
import os
import sys
from dataclasses import dataclass
from typing import Any

from marimo._ast.cell import CellConfig
from marimo._ast.codegen import generate_filecontents
from marimo._ast.errors import ImportStarError
from marimo._ast.parse import (
    SCANNER_UNPARSABLE_CELL_VIOLATION,
    MarimoFileError,
    all_violations_soft,
    is_body_cell,
    is_run_guard,
    parse_notebook,
)
from marimo._ast.variables import is_local
from marimo._ast.visitor import ScopedVisitor
from marimo._plugins.ui._core.ui_element import UIElement
from marimo._runtime.context.filename import NOTEBOOK_FILENAME
from marimo._runtime.context.kernel_context import KernelRuntimeContext
from marimo._runtime.context.script_context import ScriptRuntimeContext
from marimo._runtime.context.types import safe_get_context
from marimo._runtime.control_flow import MarimoStopError
from marimo._schemas.serialization import SetupCell, UnparsableCell

from agentpark.core.errors import UsageError

__all__ = ["MarimoStopError", "UIElement"]


@dataclass(frozen=True)
class CellText:
    code: str
    line: int  # of the file, at or just before the one on which its code begins
    is_setup: bool
    is_disabled: bool
    is_unparsable: bool


def split_into_cells(source: str, filename: str) -> list[CellText]:
    advice = "Open it with `agentpark edit`, or run a plain script with `python`."
    try:
        notebook = parse_notebook(source, filename)
    except MarimoFileError as error:
        raise UsageError(f"{filename} is not a marimo notebook: {error} {advice}") from None
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError):  # marimo's, on some broken files
        ast.parse(source, filename)  # raises with Python's own words and line
        raise UsageError(f"{filename} cannot be read as a marimo notebook. `marimo check` may show why.") from None
    if notebook is None or not notebook.valid:
        raise UsageError(f"{filename} is not a marimo notebook. {advice}")
    stripped = source[: len(source) - len(source.lstrip())].count("\n")  # marimo counts lines without these
    for violation in notebook.violations:
        place = f"{filename}:{violation.lineno + stripped}"
        if violation.description == SCANNER_UNPARSABLE_CELL_VIOLATION:
            ast.parse(source, filename)  # raises with Python's own words and line
            raise UsageError(f"{place}: This cell has a syntax error. Mend it; `marimo check` shows more.")
        if not all_violations_soft([violation]) and "keyword argument" not in violation.description:
            said = violation.description.rstrip(".")
            raise UsageError(f"{place}: {said}. Move it into a cell; `marimo check` shows more.")
    _refuse_cells_after_guard(source, filename)
    return [
        CellText(
            cell.code,
            cell.lineno + stripped,
            isinstance(cell, SetupCell),
            bool(cell.options.get("disabled")),
            isinstance(cell, UnparsableCell),
        )
        for cell in notebook.cells
    ]


def _refuse_cells_after_guard(source: str, filename: str) -> None:
    """marimo stops reading at the run guard, so a cell added at the end of the file would silently never run."""
    guard = source.find("\nif __name__")
    if guard == -1 or "\n@app." not in source[guard:]:
        return
    for statement in itertools.dropwhile(lambda found: not is_run_guard(found), ast.parse(source, filename).body):
        if is_body_cell(statement):
            raise UsageError(
                f'{filename}:{statement.lineno}: This cell comes after `if __name__ == "__main__"`, where marimo '
                "stops reading. Move that block to the end of the file."
            )


def notebook_text(cells: list[str], *, setup: str = "") -> str:
    """The file that marimo would save for these cells."""
    codes, names = [setup, *cells], ["setup", *["_"] * len(cells)]
    skip = 0 if setup else 1
    return generate_filecontents(codes[skip:], names[skip:], [CellConfig() for _ in codes[skip:]])


def scope_cell(tree: ast.Module, cell_id: str) -> tuple[frozenset[str], frozenset[str]]:
    """What a cell defines for others and refers to. Its private names are mangled in place, as in the editor."""
    visitor = ScopedVisitor(f"cell_{cell_id}")
    try:
        visitor.visit(tree)
    except ImportStarError:
        line = next(node.lineno for node in ast.walk(tree) if isinstance(node, ast.alias) and node.name == "*")
        raise SyntaxError("marimo allows no `import *`, so name what you import", ("", line, 0, "")) from None
    return frozenset(name for name in visitor.defs if not is_local(name)), frozenset(visitor.refs)


def set_notebook_file(path: str) -> None:
    """For `mo.notebook_dir()`, in the current context."""
    NOTEBOOK_FILENAME.set(path)


def element_arguments(element: UIElement[Any, Any]) -> dict[str, Any]:
    return dict(element._component_args)


def frontend_value(element: UIElement[Any, Any]) -> Any:
    return element._value_frontend


def set_frontend_value(element: UIElement[Any, Any], value: Any) -> None:
    """Set it as the page would, without calling its `on_change`."""
    on_change, element._on_change = element._on_change, None
    try:
        element._update(value)
    finally:
        element._on_change = on_change


def slider_steps(element: UIElement[Any, Any]) -> list[float]:
    return list((getattr(element, "_mapping", None) or {}).values())


def in_kernel() -> bool:
    """Whether this code runs in the editor, an app or an export."""
    return isinstance(safe_get_context(), KernelRuntimeContext)


def notebook_run_as_script() -> str | None:
    """The notebook's path, if this code is in one of its cells under `python notebook.py`."""
    context = safe_get_context()
    main = getattr(sys.modules["__main__"], "__file__", None)
    if isinstance(context, ScriptRuntimeContext) and main and context.filename:
        return main if os.path.samefile(main, context.filename) else None
    return None
