import json

import pytest

from agentpark import Agent, Graph
from agentpark.cli import main
from agentpark.service.parks import init_park
from agentpark.testing import Call
from tests.capabilities.helpers import mock, set_servers, skill, write
from tests.notebooks import notebook_source, write_graph


@pytest.fixture
def command(capfd):
    def run(line, *more):
        code = main([*line.split(), *more])
        out, err = capfd.readouterr()
        return code, json.loads(out) if "--json" in line and out else out + err

    return run


def test_a_new_park_is_healthy(park, command):
    init_park(park.root)
    code, report = command("doctor --json")
    assert (code, [check for check in report["checks"] if check["status"] == "error"]) == (0, [])


def test_each_wrong_or_misspelt_table_of_settings_is_named(park, command):
    tables = ["budget", "coding", "mcp_server", "safety", "service", "telemetry", "budgets"]
    write("agentpark.toml", "".join(f"[{name}]\nnonsense = 1\n" for name in tables))
    code, report = command("config validate --json")
    errors = {check["name"]: check["detail"] for check in report["checks"] if check["status"] == "error"}
    assert (code, list(errors)) == (1, [f"settings {name}" for name in tables])
    assert "Did you mean 'budget'?" in errors["settings budgets"]


def test_every_broken_file_is_named_and_hides_no_other(park, command):
    broken = {
        "agentpark.toml": "default_provider =",
        "mcp.json": '{"mcpServers": {},}',
        "providers/bad.toml": "type = 'nope'",
        "functions/bad.py": "print('noise'); 1 / 0",
        "nodes/bad.py": "def (",
        "skills/bad/SKILL.md": "---\n- a list\n---\n",
        "plugins/bad/plugin.toml": "requires = 3",
        "workspaces/bad.py": "def (",
    }
    paths = [str(write(name, text)) for name, text in broken.items()]
    for line in ("doctor --json", "config validate --json"):
        code, report = command(line)
        errors = " ".join(check["detail"] for check in report["checks"] if check["status"] == "error")
        assert code == 1 and [path for path in paths if path not in errors] == []
    code, listed = command("capabilities list --json")
    assert code == 0 and len({c["kind"] for c in listed if c["status"] == "broken" and c["diagnostics"]}) == 4
    assert "run_command" in command("tools list")[1]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("a = Agent('x', system_promt='y')", "Did you mean 'system_prompt'"),
        ("a = Agent('x', history=-1)", "history"),
        ("a = Agent('x', tools=['fetch_ur'])", "Did you mean 'fetch_url'"),
        ("a = Agent('x', provider='nobody')", "no provider named"),
        ("a = Agent(missing)", "`missing` is not defined"),
        ("a = Approval('x')\nb = Echo(a.aproved)", "Did you mean 'approved'"),
        ("from agentpark import Agnet", "Did you mean 'Agent'"),
        ("import no_such_module", "not installed"),
        ("a = Subgraph('x')", "graph"),
    ],
)
def test_validation_finds_mistakes_without_running_the_graph(park, command, cell, said):
    write("workspaces/flow.py", notebook_source(cell, setup=f"open({str(park.root / 'ran')!r}, 'w')"))
    code, out = command("config validate --graph flow")
    assert code == 1 and said in out and "flow.py:" in out and not (park.root / "ran").exists()


def test_enabling_edits_one_agent_and_disabling_undoes_it(park, command):
    skill("tea")
    before = write_graph("a = Agent('x')  # mine", "b = Agent(a, tools=[len])").path.read_text()
    assert "(--node): a, b" in command("capabilities enable --kind skill --name tea --graph flow")[1]
    assert "Did you mean 'tea'" in command("capabilities enable --kind skill --name tee --graph flow --node a")[1]
    assert "is code" in command("capabilities enable --kind tool --name read_file --graph flow --node b")[1]
    target = "--kind skills --name tea --graph flow --node a --json"
    assert [command(f"capabilities enable {target}")[1]["changed"] for _ in range(2)] == [True, False]
    assert Graph.load("flow").outline.nodes["a"].settings == {"skills": ["tea"]}
    assert command(f"capabilities list {target}")[1][0]["enabled"]
    assert command(f"capabilities disable {target}")[1]["changed"]
    assert Graph.load("flow").path.read_text() == before


def test_disabling_for_the_park_reaches_every_agent_and_keeps_comments(park, command, scripted):
    settings = write("agentpark.toml", "# mine\n")
    set_servers(m=mock())
    model = scripted()
    for name in ("run_command", "m__die"):
        assert command("capabilities disable --kind tool --name", name)[0] == 0
    Agent("go", tools=["run_command"], mcp_servers=["m"])
    command("capabilities enable --kind tool --name run_command")
    Agent("go", tools=["run_command"])
    first, second = (set(request.tools) for request in model.requests)
    assert "m__pid" in first and not first & {"run_command", "m__die"} and second == {"run_command"}
    assert settings.read_text().startswith("# mine\n")


def test_an_agent_manages_capabilities_only_with_approval(park, scripted):
    skill("tea")
    change = Call("manage_capability", {"kind": "skill", "name": "tea", "enabled": False})
    model = scripted([change, Call("list_capabilities", {"kind": "skill"}), "Done."])
    run = write_graph("agent = Agent('go', tools=['list_capabilities', 'manage_capability'])").run()
    assert run.status == "waiting" and park.settings == {}
    run.answer("approve").wait()
    assert json.loads(model.requests[2].tool_results[0])[0]["status"] == "disabled"


def test_trying_tools(park, command):
    write("note.md", "hello")
    set_servers(m=mock(), lost={"command": "no-such-program"}, keyless=mock(env={"A": "${NOT_SET_ANYWHERE}"}))
    assert command("tools test read_file", '{"path": "note.md"}') == (0, "hello\n")
    assert command("tools test read_file", "{path}")[0] == 2
    assert command("tools test m__refuse {}")[0] == 1
    assert command("tools test run_command --json")[1]["approval"]
    assert "m__create_issue" in command("tools list --server m")[1]
    code, report = command("tools test --json")
    details = {check["name"]: check["detail"] for check in report["checks"]}
    assert code == 1 and details["mcp m"] == "14 tools"
    assert "not found" in details["mcp lost"] and "NOT_SET_ANYWHERE" in details["mcp keyless"]
