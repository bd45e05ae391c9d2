"""The Agent beside openai-agents, pydantic-ai and LangGraph. It needs the `peers` extra."""

from tests.bench.harness import Probe, Row

PACKAGES = ("openai-agents", "pydantic-ai-slim", "langgraph", "langchain-openai")
PEERS = {"openai-agents": "openai_agents", "pydantic-ai": "pydantic_ai", "LangGraph": "langgraph"}
NOISE = 1.1  # between two stretches of one process


def _beside_peers(case, unit, figure, function, size, target):
    ours, *peers = (Probe(f"tests.bench.agents:{function}", (side, size)) for side in ("agentpark", *PEERS.values()))
    return Row(case, unit, figure, ours, dict(zip(PEERS, peers, strict=True)), target=target)


def _growth(case, function):
    return Row(
        case, "CPU of turn 200 / turn 40", "growth", Probe(f"tests.bench.agents:{function}", (200,)), limit=NOISE
    )


def rows(quick):
    chunks = 2000 if quick else 20_000
    return [
        _beside_peers("20 tool calls", "CPU ms a turn", "cpu_ms", "calls", 20, target=2),
        _beside_peers(f"{chunks:,} chunks", "CPU µs a chunk", "cpu_us", "chunks", chunks, target=3),
        _growth("One conversation", "long_conversation"),
        _growth("One exchange of tool calls", "long_exchange"),
    ]
