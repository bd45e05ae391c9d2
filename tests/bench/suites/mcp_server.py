"""`agentpark mcp` on stdio, through the official client."""

import statistics
import time

from tests.bench.harness import Probe, Row

PACKAGES = ("mcp",)


def _ms(job):
    began = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - began)


def calls(graphs, times):
    from agentpark import Park
    from tests.mcp_server.clients import connected, stdio
    from tests.notebooks import notebook_source

    park = Park.find()
    park.workspaces.mkdir(exist_ok=True)
    for number in range(graphs):
        (park.workspaces / f"g{number}.py").write_text(notebook_source(f"start = Trigger('{number}')", "Echo(start)"))
    with connected(stdio(park)) as mcp:

        def run():
            assert mcp("graph__g0", input="hi")["result"]["text"] == "hi"

        def listing():
            assert f"graph__g{graphs - 1}" in mcp.tools()

        return {
            "first_list_ms": _ms(listing),
            "list_ms": statistics.median(_ms(listing) for _ in range(times)),
            "run_ms": statistics.median(_ms(run) for _ in range(times)),
        }


def rows(quick):
    graphs = 10 if quick else 200
    probe = Probe(f"{__name__}:calls", (graphs, 5 if quick else 50))
    return [
        Row("A graph of two nodes as a tool", "ms", "run_ms", probe),
        Row(f"Listing the tools of {graphs} graphs, the first time", "ms", "first_list_ms", probe),
        Row(f"Listing the tools of {graphs} graphs again", "ms", "list_ms", probe),
    ]
