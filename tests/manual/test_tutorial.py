"""Follows the tutorial: saves its files, types its commands, and compares the output that it shows."""

import io
import re
import shlex
from pathlib import Path

from agentpark.cli import main
from agentpark.testing import ScriptedModel

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_can_be_followed(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("AGENTPARK_HOME")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    text, output = TUTORIAL.read_text("utf-8"), ""
    with ScriptedModel(["The ferry leaves at nine.", "The pool opens earlier."]) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if kind == "py":
                Path(block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
            elif kind == "text":
                assert re.fullmatch(".*".join(map(re.escape, block.split("..."))), output), output
            else:
                for line in block.splitlines():
                    program, *words = shlex.split(line, comments=True)
                    if program == "cd":
                        monkeypatch.chdir(words[0])
                        continue
                    code = main(words)
                    output, said = capsys.readouterr()
                    assert (program, code) == ("agentpark", int(line.partition("# exits with ")[2] or 0)), said

    park = tmp_path / "my-park"
    assert (park / "out/brief.md").read_text("utf-8") == "The pool opens at six."
    assert (park / "apps/brief.py").exists() and (park / "brief-0.1.0.agentpack").exists()
    examples = {file.stem for file in (park / "workspaces").glob("*.py")} - {"brief", "morning"}
    assert [name for name in examples if f"| `{name}` |" not in text] == []
