"""Random graphs whose steps leave marks, and the rules that those marks must obey.

Each step is given a key of its own, which begins with the key of the step that feeds it. So the marks alone show what
had finished, without asking the store.
"""

import re
import textwrap
import zlib
from collections import Counter

from agentpark import open_run
from agentpark.testing import Call, Say
from tests.faults.campaign import command
from tests.flows import TOOLS, marks, script_source
from tests.notebooks import write_graph

# It stays for ten minutes if its owner is gone, so one that is left behind is seen.
CHILD = (
    'sleep 600 >/dev/null 2>&1 & key=$(cat); [ "$key" ] && echo "external $key" >> "$AGENTPARK_HOME/marks"; '
    'sleep 0.02; kill -0 $PPID && kill $!; wait; printf %s "$key"'
)
STEPS = f"""
import subprocess, zlib
CHILD = {CHILD!r}

@node(effect="pure")
def keyed(text: str, tag: str) -> str:
    return f"{{text}}/{{tag}}"

@node(effect="pure")
def split(key: str) -> list[str]:
    return [f"{{key}}/{{item}}" for item in "abc"]

@node(effect="pure")
def join(keys: list[str]) -> str:
    return f"{{keys[0]}}/{{zlib.crc32(' '.join(keys).encode()):x}}"

@node(effect="paid")
async def work(key: str) -> str:
    mark(f"paid {{key}}")
    await asyncio.sleep(0.003)
    return key

@node
def send(key: str) -> str:
    mark(f"external {{key}}")
    time.sleep(0.003)
    return key

@node
def spawn(key: str) -> str:
    return subprocess.run(CHILD, shell=True, input=key, text=True, stdout=subprocess.PIPE, check=True).stdout
"""
LEAVES = {
    "work({})": 5,
    "send({})": 3,
    "ConsoleCommand({}, command=CHILD)": 1,
    "spawn({})": 1,
    "Echo(Approval({}).approved)": 1,
}


class RandomGraph:
    def __init__(self, name, chance, nodes=6):
        self.name, self._chance, self._tags = name, chance, iter(range(10**6))
        self._nodes = {}
        self.cells = []
        for number in range(nodes):
            feeder = chance.choice([*self._nodes][-3:] or ["start"])
            source, meaning = self._expression(feeder, 2)
            self._nodes[f"n{number}"] = feeder, meaning
            self.cells.append(f"n{number} = {source}")

    def _expression(self, given, depth):
        """Source that makes a node from `given`, and the function of the given text that it amounts to."""
        tag = f"{next(self._tags)}."
        key = f"keyed({given}, '{tag}')"
        kind = self._chance.choice(["leaf", "leaf", "agent", *["loop", "map"] * depth])
        if kind == "leaf":
            [leaf] = self._chance.choices([*LEAVES], LEAVES.values())
            return leaf.format(key), lambda text: f"{text}/{tag}"
        if kind == "agent":
            return f"Agent({key}, tools=[work, send], history=0)", lambda text: f"{text}/{tag}/send/said"
        body, inner = self._expression("x", depth - 1)
        if kind == "loop":
            return f"Loop({key}, body=lambda x: {body}, count=3)", lambda text: inner(inner(inner(f"{text}/{tag}")))

        def joined(text):
            keys = [inner(f"{text}/{tag}/{item}") for item in "abc"]
            return f"{keys[0]}/{zlib.crc32(' '.join(keys).encode()):x}"

        return f"join(Map(split({key}), body=lambda x: {body}, concurrency=2))", joined

    def write(self):
        return write_graph("start = Trigger()", *self.cells, setup=TOOLS + STEPS, name=self.name)

    def script(self, id):
        block = textwrap.indent("\n".join([f"start = Echo('@{id}')", *self.cells]), "    ")
        return script_source(STEPS, f"with Run({self.name!r}, id={id!r}):\n{block}")

    def results(self, id):
        """What a run whose input is @ID has to give."""
        texts = {"start": f"@{id}"}
        for name, (feeder, meaning) in self._nodes.items():
            texts[name] = meaning(texts[feeder])
        return {name: texts[name] for name in self._nodes}


def model_for(park):
    """Calls both tools, then answers."""

    def reply(request):
        said = request.tool_results and f"{request.tool_results[1]}/said"
        with open(park.root / "marks", "a") as file:
            file.write(f"turn {said or request.text}\n")
        return Say(said, chunk_size=40) if said else [Call(t, {"key": f"{request.text}/{t}"}) for t in ("work", "send")]

    return reply


class Witness:
    """Notes what was finished at each fault and what the person allowed, and checks the runs against that."""

    def __init__(self, store):
        self._store = store
        self._finished = {}
        self._asked = {}

    def look(self, id):
        """No step that was seen finished has changed since."""
        run = self._store.runs.find(id)
        before = self._finished.get(id, {})
        steps = self._store.steps.all(run.key) if run else []
        now = {step.path: (step.attempts, step.ended, step.outputs()) for step in steps if step.status == "done"}
        assert {path: now.get(path) for path in before} == before
        self._finished[id] = now

    def reply_to(self, request):
        self._asked[request.id] = request
        return "retry" if request.kind == "unknown" else "approve"

    def next_command(self, graph, id):
        """What the person would type next."""
        if not self._store.runs.find(id):
            return command, "run", graph.name, f"@{id}", "--id", id
        if requests := open_run(id).requests:
            return command, "answer", requests[0].id, self.reply_to(requests[0])
        return command, "resume", id

    def check(self, graphs):
        """`graphs` has the graph of each run, by the run's id. Gives counts for the report."""
        for id, graph in graphs.items():
            self.look(id)
            run, wanted = open_run(id), graph.results(id)
            assert run.status == "done", (run.error, graph.cells)
            assert {name: run[name].text for name in wanted} == wanted
        calls = [line.split() for line in marks()]
        used = set()
        for kind, key in calls:
            # A model can hear a request late, after its sender has been killed and replaced.
            assert key not in used or kind == "turn", f"{key} ran again after its result had been used"
            used.update(key[: slash.start()] for slash in re.finditer("/", key))
        asked = self._asked.values()
        retries = Counter(re.search(r"@[\w/.-]+", r.message.text)[0] for r in asked if r.kind == "unknown")
        effects = Counter(key for kind, key in calls if kind == "external")
        assert not [key for key, count in effects.items() if count > 1 + retries[key]], "repeated without a word"
        approvals = Counter((request.run, request.path) for request in asked if request.kind == "approval")
        assert set(approvals.values()) <= {1}, "an approval was asked for twice"
        steps = sum(len(self._finished[id]) for id in graphs)
        return Counter(runs=len(graphs), steps=steps, approvals=len(approvals), retries_asked=retries.total())
