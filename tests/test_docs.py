"""Every ```python block of the manual runs: a page's blocks in order, in one namespace, in a fresh park."""

import ast
import asyncio
import inspect
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from agentpark.service.parks import init_park
from agentpark.testing import ScriptedModel

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, park, monkeypatch):
    init_park(park.root)
    (park.root / "agentpark.toml").write_text('default_provider = "scripted"\n')
    monkeypatch.chdir(park.root)
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text("utf-8")
    with ScriptedModel() as model:
        model.install()
        for block in BLOCK.finditer(text):
            # Padded, so that a failure names the page's own line.
            source = "\n" * text.count("\n", 0, block.start(1)) + textwrap.dedent(block[1])
            (file := park.root / f"{page.stem}_at_{block.start()}.py").write_text(source, "utf-8")
            result = eval(compile(source, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), vars(module))
            if inspect.iscoroutine(result):
                asyncio.run(result)
