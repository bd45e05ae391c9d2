"""python packaging/check.py PROGRAM: tries an installed `agentpark`, or the built executable, as a new user would.

It works in a temporary folder, with a home of its own, and needs only the standard library and no key.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

GRAPH = """import marimo

app = marimo.App()

with app.setup:
    from agentpark import Agent, ConsoleCommand, Trigger, node


@app.cell
def _():
    topic = Trigger("")
    return (topic,)


@app.cell
def _(topic):
    @node(effect="pure")
    def shout(text: str) -> str:
        import xml.dom.minidom  # any of the standard library

        return xml.dom.minidom.parseString(f"<a>{text}</a>").firstChild.firstChild.data.upper()

    reply = Agent(shout(topic), provider="scripted", after=ConsoleCommand(command="echo hello"))
    return


if __name__ == "__main__":
    app.run()
"""
MODEL = """import sys
from agentpark.testing import ScriptedModel

with ScriptedModel() as model:
    print(model.install(), flush=True)
    sys.stdin.read()
"""


def check(program: Path, home: Path) -> None:
    kept = {"PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "TMPDIR"}
    environment = {name: value for name, value in os.environ.items() if name.upper() in kept}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home))
    (park := home / "park").mkdir()
    options = {"cwd": park, "env": environment, "encoding": "utf-8", "stdout": subprocess.PIPE}

    def run(*words: str) -> str:
        print("agentpark", *words, flush=True)
        done = subprocess.run([program, *words], stdin=subprocess.DEVNULL, timeout=300, **options)
        assert done.returncode == 0, done.stdout
        return done.stdout

    run("init", ".")
    assert json.loads(run("doctor", "--json"))["ok"]
    assert "writing-graphs" in run("capabilities", "list")
    assert run("docs", "cli").startswith("# ")
    (park / "workspaces" / "flow.py").write_text(GRAPH, "utf-8")
    python = program if (program.parent / "_internal").exists() else program.with_name("python")
    with subprocess.Popen([python, "-c", MODEL], stdin=subprocess.PIPE, **options) as model:
        assert model.stdout.readline()
        first = json.loads(run("run", "flow", "hello", "--json"))
        assert first["nodes"]["reply"]["text"] == "HELLO"
        token = run("token").strip()
        with subprocess.Popen([program, "serve", "--no-browser", "--port", "0"], **options) as server:
            try:
                check_sidecar(re.search(r"http\S+", server.stdout.readline())[0], token)
                run("backup")
            finally:
                server.terminate()
    run("record", first["id"])
    assert run("test").startswith("passed")


def check_sidecar(url: str, token: str) -> None:
    def ask(path: str, body: object = None) -> str:
        print(path, flush=True)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = Request(url + path, body and json.dumps(body).encode(), headers)
        with build_opener(ProxyHandler({})).open(request, timeout=300) as response:
            return response.read().decode()

    assert json.loads(ask("/health"))["ok"] and "<html" in ask("/") and "marimo" in ask("/edit/")
    served = json.loads(ask("/api/graphs/flow/runs", {"input": "served", "wait": 60}))
    assert served["nodes"]["reply"]["text"] == "SERVED", served


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        check(Path(sys.argv[1]).absolute(), Path(folder))
    print("All is well.")
