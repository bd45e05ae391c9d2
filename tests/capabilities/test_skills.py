import json
import re
import sys

import pytest

from agentpark import Agent, Graph, NodeFailed, node_type
from agentpark.capabilities.registry import capabilities_of
from agentpark.capabilities.skills.folders import skills_in
from agentpark.capabilities.sources import SHIPPED_SKILLS
from agentpark.core.errors import NotFound
from agentpark.service.capabilities import set_enabled
from agentpark.service.validation import problems_in
from agentpark.testing import Call
from tests.capabilities.helpers import mock, set_servers, skill, write
from tests.notebooks import notebook_source, write_graph


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("\ufeff---\r\nname: pdf\r\ndescription: Fills forms.\r\n---\r\nBody\r\n", "Fills forms."),
        ("---\nname:\xa0pdf\ndescription:\xa0Fills forms.\n---\nBody", "Fills forms."),
        ("---\nname: pdf\ndescription: Use when: page #3 says so\n---\nBody", "Use when: page #3 says so"),
        ("\n--- \nName: pdf\nDescription: Use when:\n  asked: nicely\n---\nBody", "Use when: asked: nicely"),
        ("---\nname: 'pdf'\ndescription: >-\n  Two\n  lines\nhint: [a] [b]\n---\nBody", "Two lines"),
        ('---\nname: pdf\ndescription: "Fill" or "sign"\nmetadata:\n\tversion: 1.10\n---\nBody', '"Fill" or "sign"'),
        ('---\nname: pdf # short\ndescription: "Quoted: yes"\n---\nBody', "Quoted: yes"),
        ("---\nname: pdf\n---\nBody", "Body"),
    ],
)
def test_front_matter_as_people_write_it(park, text, description):
    write("skills/PDF Tools/skill.md", text)
    (found,) = skills_in(park.skills)
    assert (found.name, found.description, found.instructions, found.error) == ("pdf", description, "Body", "")


def test_only_the_description_is_in_the_prompt_and_reading_stays_inside(park, scripted):
    folder = skill("tea", "Brews tea.", "Steep for THREE minutes.")
    skill("coffee")
    write("skills/tea/references/kinds.md", "Oolong")
    write("skills/tea/.hidden", "private")
    (folder / "out.md").symlink_to(write("outside.md", "private"))
    refused = ["../../outside.md", str(park.root / "outside.md"), "out.md", ".hidden", "../coffee/SKILL.md"]
    reads = [Call("read_skill", {"skill": "tea", "file": file}) for file in ["", "references\\kinds.md", *refused]]
    model = scripted([[*reads, Call("read_skill", {"skill": "coffee"})], "Done."])
    Agent("go", skills=["Tea"])
    first = model.requests[0]
    assert "- tea: Brews tea." in first.system and "THREE" not in first.system and first.tools == ["read_skill"]
    loaded, kinds, *errors = model.requests[1].tool_results
    assert loaded == "Steep for THREE minutes.\n\nFiles, for read_skill: references/kinds.md" and kinds == "Oolong"
    assert all("There is no" in error for error in errors)


def test_only_a_declared_script_runs_and_only_after_approval(park, scripted):
    write("sales; 1.csv", '\ufeffitem,price\r\nlamp,0.1\r\nlamp,0.2\r\nrug,"1,200"\r\nmat\r\n')
    given = {"skill": "profiling-tables", "script": "scripts/profile_table.py", "args": ["sales; 1.csv"]}
    model = scripted([[Call("run_skill_script", given), Call("run_skill_script", given | {"script": "SKILL.md"})], "."])
    run = write_graph("agent = Agent('go', skills=['profiling-tables'])").run()
    (request,) = run.requests
    assert "sales; 1.csv" in request.message.text and len(model.requests) == 1
    assert run.answer("approve").wait().status == "done"
    ran, undeclared = model.requests[1].tool_results
    table = json.loads(json.loads(ran)["stdout"])
    price = table["columns"][1]
    assert (table["rows"], table["ragged_rows"], price["sum"], price["empty"]) == (4, 1, "0.3", 1)
    assert price["not_numbers"] == {"count": 1, "examples": ["1,200"]} and "There is no script" in undeclared


def test_editing_a_skill_changes_what_an_agent_is_made_from(park):
    skill("tea")
    before = Agent.code_behind({"skills": ["tea"]})
    skill("tea", body="Otherwise.")
    assert Agent.code_behind({"skills": ["tea"]}) != before


def test_what_the_graph_writing_skill_teaches_works(park, scripted):
    scripted(lambda request: '{"urgent": true}')
    first, *patterns = (
        block
        for name in ("SKILL.md", "references/patterns.md")
        for block in re.findall(r"```python\n(.*?)```", (SHIPPED_SKILLS / "writing-graphs" / name).read_text(), re.S)
    )
    cells = [cell for block in patterns for cell in block.split("\n\n")]
    second = notebook_source("text = Trigger('a')", *cells, setup="from pydantic import BaseModel")
    for name, source, status in [("first", first, "waiting"), ("second", second, "done")]:
        assert problems_in(park, write(f"workspaces/{name}.py", source), source) == []
        assert Graph.load(name).run().status == status
    assert len(cells) > 8


def plugin(root, folder):
    write(f"{folder}/plugin.toml", 'version = "2.0"\nrequires = ["pydantic>=2"]\n', root)
    write(f"{folder}/functions/a.py", "def double(n: int) -> int:\n    return 2 * n\n", root)
    shout = "from agentpark import node\n@node(effect='pure')\ndef shout(text: str) -> str:\n    return text.upper()\n"
    write(f"{folder}/nodes/a.py", shout, root)
    write(f"{folder}/skills/tea/SKILL.md", "Brews tea.", root)
    set_servers(root / folder, m=mock())


@pytest.mark.parametrize("installed", [False, True])
def test_a_plugin_adds_tools_skills_nodes_and_servers(park, scripted, tmp_path, monkeypatch, installed):
    if installed:
        plugin(tmp_path, "site/kit_package")
        write("site/kit_package/__init__.py", "", tmp_path)
        write("site/kit-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: kit\nVersion: 2.0\n", tmp_path)
        write("site/kit-2.0.dist-info/entry_points.txt", "[agentpark.plugins]\nkit = kit_package\n", tmp_path)
        monkeypatch.syspath_prepend(tmp_path / "site")
    else:
        plugin(park.root, "plugins/kit")
    model = scripted([[Call("double", {"n": 2}), Call("m__tree"), Call("read_skill", {"skill": "tea"})], "ok", "ok"])
    Agent("go", plugins=["kit"])
    assert model.requests[1].tool_results == ["4", "mock tree", "Brews tea."]
    assert node_type("shout")("hi").text == "HI" and "kit_package" not in sys.modules
    brought = {(found.kind, found.name, found.version) for found in capabilities_of(park) if "plugin" in found.source}
    assert brought == {("tool", "double", "2.0"), ("mcp", "m", "2.0"), ("skill", "tea", "2.0")}

    set_enabled(park, "plugin", "kit", False)
    Agent("go", plugins=["kit"])
    assert model.requests[2].tools == []
    with pytest.raises(NotFound):
        node_type("shout")


def test_an_agent_that_names_what_is_broken_fails_before_any_call(park, scripted):
    scripted([])
    write("plugins/kit/plugin.toml", 'requires = ["pydantic<1"]')
    write("skills/tea/SKILL.md", "---\nname: tea\n")
    cases = [({"plugins": ["kit"]}, "pip install 'pydantic<1'"), ({"skills": ["tea"]}, "never ends")]
    for settings, reason in [*cases, ({"mcp_servers": ["x"]}, "no MCP server named 'x'")]:
        with pytest.raises(NodeFailed, match=reason):
            Agent("go", **settings)
