"""The engine beside LangGraph."""

from tests.bench.harness import Probe, Row

PACKAGES = ("marimo", "langgraph", "langgraph-checkpoint-sqlite")
DRIVERS = ("script", "notebook")
SAVED, UNSAVED = "LangGraph, SQLite", "LangGraph, no saver"
CPU = ("CPU ms a node", "cpu_ms")


def _probe(side, function, *args, **options):
    return Probe(f"tests.bench.engine.{side}:{function}", args, **options)


def _graph(case, figure, shape, size, function="increment", runs=1, effect="paid", saved=True, **aims):
    peers = {SAVED if saved else UNSAVED: _probe("peer", "graph", shape, size, function, runs, saved)}
    return [
        Row(f"{case}, {side}", *figure, _probe(side, "graph", shape, size, function, runs, effect), peers, **aims)
        for side in DRIVERS
    ]


def _main_cases(size, runs, **aims):
    """The cases that are shown beside the peer both with its saver and without."""
    rate = ("runs a second", "runs_a_second")
    return [
        *_graph(f"Chain of {size:,}", CPU, "chain", size, **aims),
        *_graph(f"Loop of {size:,}", CPU, "loop", size, **aims),
        *_graph(f"{size:,} parallel 100 ms sleeps", ("ms above 100", "over_ms"), "fan", size, "nap", **aims),
        *_graph(f"{runs} concurrent 10-node runs", rate, "chain", 10, runs=runs, higher_is_better=True, **aims),
    ]


def _long_chain(size, peer_size):
    peers = {f"{SAVED}, chain of {peer_size:,}": _probe("peer", "graph", "chain", peer_size, "increment", 1, True)}
    probes = {side: _probe(side, "graph", "chain", size, "increment", 1, "paid", once=True) for side in DRIVERS}
    return [Row(f"Chain of {size:,}, {side}", *CPU, probe, peers, goal=10) for side, probe in probes.items()]


def _conversation(turns):
    probes = {side: _probe(side, "conversation", turns, once=True) for side in (*DRIVERS, "peer")}
    figure = ("disk / text", lambda figures: figures["disk"] / figures["text"])
    return [
        Row(f"{turns}-turn conversation, {side}", *figure, probes[side], {SAVED: probes["peer"]}, limit=2.5)
        for side in DRIVERS
    ]


def _start_up():
    peers = {SAVED: _probe("peer", "first_result", times_start=True)}
    script = _probe("script", "first_result", times_start=True)
    written = _probe("notebook", "write", "chain", 1, "increment_plain")
    notebook = _probe("notebook", "first_result", times_start=True, prepare=written)
    return [
        Row("Start to first result, script", "s", "seconds", script, peers, target=2),
        Row("Start to first result, script", "peak MB", "peak_mb", script, peers, target=2),
        Row("Start to first result, notebook", "s", "seconds", notebook, peers, target=1),
        Row("Start to first result, notebook", "peak MB", "peak_mb", notebook, peers),
    ]


def rows(quick):
    size, runs = (300, 50) if quick else (1000, 200)
    return [
        *_graph("Chain of 10", CPU, "chain", 10, target=5, goal=10),
        *_graph("Chain of 100", CPU, "chain", 100, target=5, goal=10),
        *_main_cases(size, runs, target=5, goal=10),
        *_graph("Chain of 100, plain `def`", CPU, "chain", 100, "increment_plain", target=5, goal=10),
        *_graph("Chain of 100, `def` on a thread", CPU, "chain", 100, "increment_on_a_thread", target=5, goal=10),
        *_graph("Chain of 100, `external`", CPU, "chain", 100, effect="external", target=3, goal=5),
        *_conversation(200),
        *_start_up(),
        *_long_chain(1000 if quick else 10_000, size),
        *_main_cases(size, runs, saved=False, goal=1),
    ]
