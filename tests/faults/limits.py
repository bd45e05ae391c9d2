"""The limits that the docs state, each as a function that does a job of size `n`."""

import asyncio
import json
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from pydantic import ValidationError

from agentpark import (
    Agent,
    ConsoleCommand,
    Context,
    Echo,
    Graph,
    Map,
    Park,
    Resource,
    Run,
    UsageError,
    node,
    run_context,
)
from agentpark.capabilities.skills.folders import read_resource
from agentpark.core.contract import explain_invalid
from agentpark.desktop.actions import Action
from agentpark.providers.completions.stream import StreamReader
from agentpark.service.evals.cases import read_cases
from agentpark.service.importing.workspace import import_workspace
from agentpark.service.packs.installing import Install
from agentpark.service.proposals import drafted
from agentpark.service.submit import submit
from agentpark.testing import Call, ScriptedModel
from tests.importing import original
from tests.notebooks import notebook_source, write_graph
from tests.packs.parks import forged

MIB = 2**20


@dataclass
class Limit:
    job: Callable[[int], None]
    most: int
    refusal: str  # a pattern
    is_heavy: bool  # at the limit; only the long campaign goes there
    is_heavy_past: bool


LIMITS = {}


def limit(most, refusal, *, heavy=False, heavy_past=False):
    def register(job):
        LIMITS[job.__name__] = Limit(job, most, refusal, heavy or heavy_past, heavy_past)
        return job

    return register


def file_of(name, n, line=b"a line of text, of some length.\n", head=b""):
    path = Park.find().root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(head)
        for _ in range(n // (len(line) << 12) + 1):
            file.write(line * 4096)
        file.truncate(n)
    return path


def told_of(*calls, tools):
    """What a model is told of its tool calls."""
    with ScriptedModel([list(calls), "ok"]) as model:
        model.install()
        Agent("go", tools=tools)
        return model.requests[-1].tool_results


@limit(100, "100 deep")
def steps_inside_steps(n):
    @node(effect="pure")
    def inner(left: int) -> str:
        return inner(left - 1).text if left > 1 else "bottom"

    assert inner(n).text == "bottom"


@limit(10, "10 deep")
def subgraphs(n):
    for depth in range(n):
        write_graph("t = Trigger()", f"a = Subgraph(t, graph='g{depth + 1}')", name=f"g{depth}")
    write_graph("t = Trigger()", name=f"g{n}")
    if (run := Graph.load("g0").run("x")).error:
        raise UsageError(run.error.message)
    assert run["a"].text == "x"


@limit(10_000, "10,?000", heavy=True)
def map_concurrency(n):
    everyone = asyncio.Barrier(n)

    @node(effect="pure")
    async def meet(item: int) -> int:
        await everyone.wait()
        return item

    assert Map(list(range(n)), body=meet, concurrency=n).data == list(range(n))


@limit(1024, "wait their turn", heavy_past=True)
def plain_functions_at_once(n):
    everyone = threading.Barrier(n)

    @node(effect="pure")
    def meet(item: int) -> bool:
        try:
            return everyone.wait(30) >= 0
        except threading.BrokenBarrierError:
            return False

    if not all(Map(list(range(n)), body=meet, concurrency=n).data):
        raise UsageError("Some had to wait their turn.")


@limit(100, "100")
def retries(n):
    class Busy(Exception):
        retry_after = 1e-6

    @node(effect="pure")
    def last_try(ctx: Context) -> None:
        if ctx.step.record.attempts <= n:
            raise Busy

    last_try(retries=n)


@limit(200, "200 characters")
def run_id(n):
    with Run(id="月" * n) as run:
        Echo("a")
    assert len(run.id) == n


@limit(20_000_000, "20,000,000", heavy=True)
def notebook_characters(n):
    source = notebook_source("text = '''FILL'''", "a = Echo(len(text))")
    fill = (("x" * 79 + "\n") * (n // 80))[: n - len(source) + 4]
    (Park.find().workspaces / "large.py").write_text(source.replace("FILL", fill))
    assert Graph.load("large").run().status == "done"


@limit(10_000, "queued", heavy_past=True)
def queued_runs(n):
    write_graph("t = Trigger()")
    for _ in range(n):
        submit(Park.find(), "flow", "x")


@limit(1_000_000, "1,000,000")
def context_value(n):
    with Run():
        run_context()["a"] = "x" * (n - 4)


@limit(1_000_000_000, "1,000,000,000|1 GB", heavy_past=True)
def command_output(n):
    assert ConsoleCommand(command=f"yes 'a line of text' | head -c {n}").text


@limit(5_000_000, "5 MB")
def attached_text(n):
    with ScriptedModel(lambda request: "read") as model:
        model.install()
        assert Agent(Resource.of(file_of("a.txt", n))).text == "read"


@limit(20_000_000, "20 MB", heavy=True)
def attached_image(n):
    with ScriptedModel(lambda request: "seen") as model:
        model.install()
        assert Agent(Resource.of(file_of("a.png", n, head=b"\x89PNG\r\n\x1a\n"))).text == "seen"


@limit(256 * MIB, "256 MB", heavy_past=True)
def streamed_reply(n):
    reader = StreamReader("demo")
    event = f"data: {json.dumps({'choices': [{'delta': {'content': 'x' * 200}, 'finish_reason': 'stop'}]})}\n\n"
    for _ in range(n // len(event)):
        reader.feed(event.encode())
    assert len(reader.reply().message.text) == n // len(event) * 200


@limit(128, "at most 128")
def tool_calls_in_a_turn(n):
    @node(effect="pure")
    def ok() -> str:
        return "ok"

    if refused := set(told_of(*[Call("ok")] * n, tools=[ok])) - {"ok"}:
        raise UsageError(refused.pop())


@limit(20_000_000, "20 MB", heavy=True)
def read_file(n):
    [told] = told_of(Call("read_file", {"path": file_of("a.txt", n).name}), tools=["read_file"])
    if "a line of text" not in told:
        raise UsageError(told)


def fetched(page):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + page)

    (Park.find().root / "agentpark.toml").write_text('fetch_allow = ["127.0.0.1"]')
    with HTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        [told] = told_of(Call("fetch_url", {"url": f"http://127.0.0.1:{site.server_port}/"}), tools=["fetch_url"])
    if "A line of" not in told:
        raise UsageError(told)
    return told


@limit(10_000_000, "10 MB", heavy=True)
def fetched_page(n):
    fetched(file_of("a.html", n, b"<p>A line of <b>text</b>, and <a href='/a'>a link</a>.</p>\n").read_bytes())


@limit(200_000, "200,000 tags", heavy_past=True)
def fetched_tags(n):
    told = fetched(b"<p>A line of text.</p>" * (n // 2 - 1))
    if "only its first" in told:
        raise UsageError(told[:200])


@limit(200, "more matches")
def search_matches(n):
    file_of("notes/a.txt", n * 2, b"a\n")
    [told] = told_of(Call("search_files", {"pattern": "a", "glob": "*.txt"}), tools=["search_files"])
    if (found := len(json.loads(told)["matches"])) < n:
        raise UsageError(f"There are more matches than the {found} given.")


@limit(20_000, "20000")
def typed_text(n):
    try:
        Action(action="type", text="x" * n)
    except ValidationError as error:
        raise UsageError(explain_invalid(error)) from None


@limit(1000, "1,000 edits", heavy=True)
def edits_in_one_call(n):
    edits = [{"op": "set", "node": "a", "key": "prefix", "value": str(number)} for number in range(n)]
    assert f'"{n - 1}"' in drafted(Park.find(), "new", None, notebook_source("a = Echo('a')"), edits)


@limit(200, "200 characters")
def context_key(n):
    with Run():
        run_context()["k" * n] = 1


@limit(5_000_000, "5,000,000")
def skill_file(n):
    assert len(read_resource(file_of("skills/a/SKILL.md", n))) == n


@limit(100_000_000, "100,000,000", heavy=True)
def case_file(n):
    row = b"a question " * 90 + b",answer\n"
    assert len(read_cases(file_of("cases.csv", n, row, b"input,expected\n"))[0]) >= n // len(row)


def install(files, **options):
    park = Park.find()
    Install.of(park, forged(park.root.parent / "a.agentpack", files, **options)).carry_out()
    assert all((park.root / name).is_file() for name in files)


@limit(100 * MIB, "100 MiB", heavy_past=True)
def pack_unpacked(n):
    install({"data/a.txt": bytes(n - 1000)})


@limit(100 * MIB, "100 MiB", heavy_past=True)
def pack_packed(n):
    install({"data/a.txt": bytes(n - 1000)}, method=zipfile.ZIP_STORED)


@limit(5000, "5,?000", heavy=True)
def pack_files(n):
    install({f"data/{number}.txt": b"" for number in range(n)})


@limit(2_000_000, "2,000,000", heavy=True)
def pack_python_file(n):
    install({"functions/a.py": b"value = len('abc')\n\n" * (n // 20)})


@limit(200, "200|cannot hold")
def pack_path(n):
    install({f"data/{'a' * (n - 5)}": b""})


def imported(nodes, links=""):
    original.graph(old := Park.find().root.parent / "old", "large", nodes, links)
    import_workspace(Park.find(), old)
    assert len(Graph.load("large").outline.nodes) == len(nodes)


@limit(20_000_000, "20,000,000", heavy=True)
def imported_file(n):
    imported({"t": "basic_trigger", "a": ("echo", {"last_message": "x" * (n - 1000)})}, "t>a")


@limit(5000, "5,?000", heavy_past=True)
def imported_nodes(n):
    nodes = {"n0": "basic_trigger"} | {f"n{number}": "echo" for number in range(1, n)}
    imported(nodes, ",".join(f"n{number - 1}>n{number}" for number in range(1, n)))
