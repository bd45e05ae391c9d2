"""Score candidates for the starter model: python tests/bench/local_models.py [MODEL ...]

Each is fetched into an empty cache and asked through the openai SDK, with the server's sampling and a fixed seed.
The tasks are model-written and checked mechanically.
"""

import asyncio
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from openai import APIError, OpenAI

from agentpark.providers.local import local_server, stop_local_servers

CANDIDATES = [
    "ibm-granite/granite-4.0-350m",
    *(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")),
]
BRIDGE = (
    "The town council met on Tuesday to discuss the Mill Road bridge. Engineers found cracks in two of its supports "
    "last month. After a long debate the council voted to close the bridge for repairs from March until June. "
    "Buses will use the ring road in the meantime. Several shop owners said they fear losing customers."
)
RELEASE = (
    "Hi all, a quick update. We had planned to ship the mobile app on Monday, but testers found that payments fail "
    "on older phones. Priya has a fix, which needs three more days of testing. So the launch moves to Friday. "
    "Marketing has been told, and the newsletter is on hold. Thanks for your patience."
)
BEES = (
    "Honeybees tell one another where food is by dancing. A forager that returns to the hive runs in a figure of "
    "eight, shaking her body on the straight part. The angle of that run gives the direction relative to the sun, "
    "and its length gives the distance. Karl von Frisch won a Nobel Prize for working this out."
)
SUMMARISE = "Summarise the user's text in one or two short sentences."
CLASSIFY = "Classify the user's message as bug, billing or praise. Reply with that one word only."


def tool(name, description, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = [tool("get_weather", "The weather now in a city.", "city"), tool("read_file", "Read a text file.", "path")]
WEATHER_CALL = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
WEATHER_TURNS = [
    {"role": "assistant", "content": "", "tool_calls": [WEATHER_CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "17 degrees and foggy"},
]


def says(*patterns, longest=400):
    def check(reply):
        text = (reply.content or "").strip()
        return not reply.tool_calls and len(text) <= longest and all(re.search(p, text, re.I) for p in patterns)

    return check


def summarises(text, *patterns):
    return says(*patterns, longest=len(text) * 0.8)


def labels(word):
    return says(rf"^\W*{word}\W*$")


def calls(name, **arguments):
    return lambda reply: (
        [(call.function.name, json.loads(call.function.arguments)) for call in reply.tool_calls or []]
        == [(name, arguments)]
    )


def is_json(**expected):
    return lambda reply: json.loads(re.sub(r"```(json)?", "", reply.content or "")) == expected


# kind, system prompt, user text, check, later turns
TASKS = [
    ("summarise", SUMMARISE, BRIDGE, summarises(BRIDGE, "bridge", "clos"), []),
    ("summarise", SUMMARISE, RELEASE, summarises(RELEASE, "friday", "app|launch"), []),
    ("summarise", SUMMARISE, BEES, summarises(BEES, "bee", "danc"), []),
    ("classify", CLASSIFY, "The app crashes when I press Save.", labels("bug"), []),
    ("classify", CLASSIFY, "I was charged twice this month.", labels("billing"), []),
    ("classify", CLASSIFY, "I love the new design, great work!", labels("praise"), []),
    ("format", "Reply with exactly three bullet points.", "Name three fruits.", says(r"\A([-*•] .+(\n+|\Z)){3}\Z"), []),
    ("format", 'Reply with JSON only, with keys "name" and "age".', "Omar is 41.", is_json(name="Omar", age=41), []),
    ("format", "Answer yes or no, and nothing else.", "Is Paris in France?", labels("yes"), []),
    ("tools", "Be helpful.", "What is the weather in Lima?", calls("get_weather", city="Lima"), []),
    ("tools", "Be helpful.", "Show me what is in notes.txt", calls("read_file", path="notes.txt"), []),
    ("tools", "Be helpful.", "What is the weather in Oslo?", says("17", "fog"), WEATHER_TURNS),
    ("tools", "Be helpful.", "Say hello.", says(r"\b(hello|hi)\b"), []),
]


def score(server):
    client = OpenAI(base_url=server.base_url, api_key=server.api_key, max_retries=0)
    passed, tokens, milliseconds, first_answer = {}, 0, 0, None
    for kind, system, text, check, later in TASKS:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}, *later]
        options = {"tools": TOOLS} if kind == "tools" else {}
        try:
            answer = client.chat.completions.create(
                model=server.model, messages=messages, max_tokens=80, seed=1, **options
            )
            tokens += answer.timings["predicted_n"]
            milliseconds += answer.timings["predicted_ms"]
            reply = answer.choices[0].message
            good = answer.choices[0].finish_reason != "length" and check(reply)
            shown = reply.tool_calls or reply.content
        except (APIError, json.JSONDecodeError) as error:
            good, shown = False, error
        first_answer = first_answer or time.monotonic()
        passed.setdefault(kind, []).append(good)
        print(f"  {'pass' if good else 'FAIL'} {kind}: {shown!r}", file=sys.stderr)
    return passed, 1000 * tokens / milliseconds, first_answer


def measure(model):
    size = get_hf_file_metadata(hf_hub_url(model, "model.safetensors")).size
    with tempfile.TemporaryDirectory() as cache:
        os.environ["AGENTPARK_CACHE"] = cache
        started = time.monotonic()
        server = asyncio.run(local_server(model, Path(cache), lambda notice: None))
        passed, speed, first_answer = score(server)
        memory = psutil.Process(server.pid).memory_info().rss
        stop_local_servers()
    passed["all"] = [good for results in passed.values() for good in results]
    marks = " | ".join(f"{sum(results)}/{len(results)}" for results in passed.values())
    costs = f"{size / 1e6:.0f} MB | {first_answer - started:.0f} s | {speed:.0f} | {memory / 1e9:.1f} GB"
    return f"| {model} | {marks} | {costs} |"


if __name__ == "__main__":
    print("| Model | Summarise | Classify | Format | Tools | All | Download | First answer | Tokens/s | Memory |")
    print("|-" * 10 + "|")
    for candidate in sys.argv[1:] or CANDIDATES:
        print(measure(candidate), flush=True)
        print(f"  load average {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores", file=sys.stderr)
