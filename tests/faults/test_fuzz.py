"""Our parsers and rewriters take damaged input, and give a sound result or a clear refusal."""

import ast
import io
import json
import tokenize
import traceback
from pathlib import Path
from xml.etree import ElementTree

import pytest

from agentpark import Graph, ProviderError, UsageError
from agentpark.capabilities.skills.folders import skills_in
from agentpark.core.jsonio import dumps
from agentpark.notebook.cells import Notebook
from agentpark.notebook.diagram import diagram_of
from agentpark.notebook.drawing import as_svg
from agentpark.notebook.edits.kinds import edit_source
from agentpark.notebook.edits.source import plain_text
from agentpark.providers import ToolSpec
from agentpark.providers.completions.stream import StreamReader
from agentpark.service.importing.workspace import import_workspace
from agentpark.service.validation import problems_in
from agentpark.testing import Call, Say
from tests.editing.test_source_edits import FLOW, PATH, TEXTS
from tests.faults.campaign import chance_for, size
from tests.faults.mutations import ODD_VALUES, damaged_text, damaged_value
from tests.importing import original
from tests.notebooks import notebook_source
from tests.providers.conftest import ask, loop  # noqa: F401
from tests.providers.turns import results, stored
from tests.providers.vendors import Anthropic, Compatible, Gemini, Responses

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning", "ignore::UserWarning")
ROOT = Path(__file__).parents[2]
UNUSUAL = notebook_source(
    "a = Trigger('é'); b = Echo(a,)  # two",
    "c: object = (\n    Switch(  # why\n        (a), cases={'x': 1}\n    )\n)",
    "d = Echo(*[c['x']], **{'prefix': 'p'})",
    "e = MultiInput(a, \\\n    Echo(b), after=[c.failed, d])",
    "if a:\n    f = Map([1], body=lambda b: Echo(b, after=e))\nelse:\n    f = Echo(x for x in 'ab')",
    "_g = Echo(a)\nh = i = Echo(_g, name='named')\n(j := Echo(h))",
)
NOTEBOOKS = [FLOW, UNUSUAL, UNUSUAL, *(file.read_text("utf-8") for file in sorted(ROOT.glob("workspaces/*.py")))]
PYTHON = [
    *(
        "(",
        ")",
        "[",
        "]",
        ",",
        "*",
        "**",
        "=",
        ":",
        ";",
        ".",
        "'",
        '"""',
        "\\\n",
        "\n",
        "\t",
        "\f",
        "\r",
        "\0",
        "# é\n",
    ),
    *(
        "\u2028",
        "\ufeff",
        "ﬁ",
        "None",
        "lambda: ",
        "await ",
        "return ",
        "del ",
        "1e999",
        "b''",
        "{1}",
        "{[]: 1}",
        "...",
    ),
    *("Echo()", "Echo(a)", "name=1, ", "name='a/b', ", "after=", "Switch(cases=1)", "Subgraph(graph=1)", "9" * 5000),
    *("(" * 300, "-" * 5000, "@app.cell\n", "@app.function\n", "from x import *\n", "'\\ud800'", "'\\0'", "1j"),
]


def damaged_notebook(chance):
    return plain_text(damaged_text(chance.choice(NOTEBOOKS), chance, PYTHON))


def fuzz(name, count, figures, check):
    """Call `check` with one source of chance after another, and report the first input that failed at each place."""
    failures = {}
    for number in range(count):
        try:
            check(chance_for(name, number))
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame[0].startswith(str(ROOT))]
            told = f"{name} {number}: {repr(error)[:500]}\n{''.join(traceback.format_list(frames[-2:]))}"
            failures.setdefault((type(error), *frames[-1][:2]), told)
    figures["inputs"] = count
    if failures:
        pytest.fail("\n".join(failures.values()), pytrace=False)


def test_outline(park, figures):

    def check(chance):
        source = damaged_notebook(chance)
        problems = problems_in(park, PATH, source)
        try:
            notebook = Notebook.of(PATH, source)
        except UsageError as error:
            assert PATH.name in str(error) and problems
            figures["refused"] += 1
            return
        outline = notebook.outline
        json.loads(dumps(outline.to_json()))
        assert {edge.target for edge in outline.edges} <= outline.nodes.keys()
        ElementTree.fromstring(as_svg(diagram_of(notebook, park, expand=True)).encode())

    fuzz("outline", size(100, 5000), figures, check)


def random_edit(chance, names):
    a, b = chance.choices([*names, "absent"], k=2)
    key = chance.choice(["prefix", "after", "name", "retries", "working_path", "cases", "class", "é"])
    name, value = chance.choice(["new", "new", "_x", "mo", "print", "ﬁ", "None", b]), chance.choice(ODD_VALUES + TEXTS)
    link = {"source": a, "target": b, "port": chance.choice(["", "", "failed", "x"])}
    return chance.choice(
        [
            {"op": "add", "type": chance.choice(["Echo", "Agent", "Map"]), "name": name, "inputs": [value]},
            {"op": "add", "type": "Echo", "source": a},
            {"op": "delete", "node": a, "ungate": True},
            {"op": "duplicate", "node": a},
            {"op": "rename", "node": a, "name": name},
            {"op": "set", "node": a, "key": key, "value": value},
            {"op": "clear", "node": a, "key": key},
            {"op": "input", "node": a, "index": chance.randrange(3), "value": value},
            {"op": "connect", **link, "slot": chance.choice([None, 0, 1, 5, -1, "after", key])},
            {"op": "disconnect", "source": a, "target": b},
        ]
    )


def comments_in(source):
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return {token.string.strip() for token in tokens if token.type == tokenize.COMMENT}


def test_source_edits(park, figures):

    def check(chance):
        source = damaged_notebook(chance) if chance.random() < 0.5 else chance.choice(NOTEBOOKS)
        for _ in range(4):
            try:
                before = Notebook.of(PATH, source).outline.nodes
                edited = edit_source(source, edit := random_edit(chance, before), PATH, park)
            except UsageError:
                figures["refused edits"] += 1
                continue
            figures["edits made"] += 1
            ast.parse(edited.encode())
            after = Notebook.of(PATH, plain_text(edited)).outline.nodes
            if edit["op"] in ("add", "duplicate"):
                assert after.keys() > before.keys(), edit
            if edit["op"] != "delete":
                assert len(after) >= len(before) and comments_in(edited) >= comments_in(source), edit
            if edit["op"] == "set" and edit["key"] != "name":
                assert after[edit["node"]].settings[edit["key"]] == edit["value"], edit
            source = plain_text(edited)

    fuzz("edits", size(30, 1500), figures, check)


@pytest.mark.parametrize("vendor", [Compatible, Responses, Anthropic, Gemini])
def test_stream_assembly(park, ask, vendor, figures):  # noqa: F811
    """Through the real client. A reply that is accepted must be fit to store, and to send back."""
    sound = Say("月 b", thinking="hm", calls=[Call("f", {"a": [1]}), Call("g")], citations={"https://a.test": "A"})
    damage = []

    class Damaging(vendor):
        def chunks(self, reply, request, number):
            chunks = list(super().chunks(reply, request, number))
            return damage.pop()(chunks) if damage else chunks

    tools = [ToolSpec("f"), ToolSpec("g")]
    with Damaging(lambda request: sound, verify=False) as model:
        model.install(more="price = { input = 1, output = 1 }")

        def check(chance):
            damage.append(lambda chunks: damaged_stream(chunks, chance))
            try:
                reply = ask("go", tools=tools, thinking=True)
            except ProviderError:
                figures["refused"] += 1
                return
            calls, usage = reply.message.tool_calls, reply.usage
            assert all(type(c.call_id) is type(c.name) is str and type(c.args) is dict for c in calls)
            assert 0 <= usage.input_tokens < 2**53 and 0 <= usage.output_tokens < 2**53 and (usage.cost or 0) >= 0
            try:
                ask("go", stored(reply), results(calls) if calls else "more", tools=tools, thinking=True)
            except ProviderError:  # the strict server may refuse damaged state
                figures["refused when sent back"] += 1

        fuzz(vendor.__name__, size(30, 2000), figures, check)


def damaged_stream(chunks, chance):
    here = chance.randrange(len(chunks))
    text = chunks[here] if isinstance(chunks[here], str) else f"data: {json.dumps(chunks[here])}\n\n"
    head, _, data = text.partition("data: ")
    if chance.random() < 0.8:
        new = [f"{head}data: {json.dumps(damaged_value(json.loads(data), chance))}\n\n"]
    else:
        new = chance.choice([[], [text, text], [text, chance.choice(chunks)], [damaged_text(text, chance, YAML)]])
    return [*chunks[:here], *new, *chunks[here + 1 :]]


@pytest.mark.parametrize("chunk", [{"usage": {"completion_tokens": -5}}, {"usage": {"prompt_tokens": 10**30}}])
def test_an_impossible_count_of_tokens_is_left_out(chunk):
    reader = StreamReader("demo")
    reader.take(json.dumps(chunk).encode())
    assert not reader.tokens


SKILLS = [
    "---\nname: a\ndescription: Does: this # well\nversion: 1.10\nscripts: [a.sh, ./b.py]\n"
    "metadata:\n  version: '2'\n---\n# A\nDo it.\n",
    "---\nName: b\ndescription: >-\n  folded\n  text\ncompatibility: any\nscripts:\n  - a.sh\n---\n",
    "# No front matter\n\nOnly text.\n",
]
YAML = [
    *(":", ": ", "- ", "? ", "[", "]", "{", "}", "'", '"', "|", ">", "#", "&a ", "*a", "!!python/none ", "%", "<<: "),
    *("---\n", "...\n", "\n", "\t", "\r", "\0", "\x85", "\xa0", "\u2028", "\ufeff", '"\\ud800"', '"\\U99999999"'),
    *("[" * 2000, "[a]: b\n", "description: \xa0\n", "name: ../x\n", "metadata: {version: [1]}\n"),
]


def test_skills(park, figures):
    (folder := park.skills / "one").mkdir()

    def check(chance):
        (folder / "SKILL.md").write_bytes(damaged_text(chance.choice(SKILLS), chance, YAML).encode())
        [skill] = skills_in(park.skills)
        assert "SKILL.md" in skill.error or (skill.name and skill.description)
        dumps([skill.name, skill.description, skill.version, skill.scripts(), skill.error]).encode()
        figures["refused"] += bool(skill.error)

    fuzz("skills", size(300, 20_000), figures, check)


def test_an_import_takes_a_path_that_only_looks_like_a_home_folder(park, tmp_path):
    original.graph(tmp_path / "old", "flow", {"a": ("save_file", {"working_path": "~no one/x"})})
    import_workspace(park, tmp_path / "old")
    assert "~no one/x" in park.graph_path("flow").read_text()


def test_an_import_copies_a_nested_loop_without_what_only_the_outer_body_has(park, tmp_path):
    nodes = {"s": "basic_trigger", "outer": ("loop", {"count": 2}), "inner": ("loop", {"count": 2}), "m": "multi_input"}
    nodes["t"] = ("timer_trigger", {"at": [None]})
    original.graph(tmp_path / "old", "flow", nodes, "s>inner, outer>s, outer>m, inner>inner, inner>m:1")
    import_workspace(park, tmp_path / "old")
    assert Graph.load("flow").run(node="s").status == "done"


def test_a_skill_may_escape_an_emoji_as_json_does(park):
    original.write(park.skills / "a/SKILL.md", '---\ndescription: "\\ud83d\\ude00 \\ud800"\n---\n')
    assert skills_in(park.skills)[0].description == "😀 \ufffd"
