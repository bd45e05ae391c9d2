"""A graph with a bit of everything, and a model that plays along."""

from agentpark.testing import Call, Fail, Say
from tests.notebooks import write_graph

SETUP = """
    import asyncio, os
    from agentpark import Park

    def forecast(city: str) -> str:
        "Tomorrow's weather."
        return f"Sunny in {city}"

    @node(effect="pure")
    async def flaky(text: str):
        await asyncio.sleep(0.05)
        mark = Park.find().root / f"tried {len(text)}"
        if not mark.exists():
            mark.touch()
            raise ConnectionError("The archive is busy")
        return f"3 notes on {text}"

    @node(effect="external")
    def publish(text: str):
        if (Park.find().root / "offline").exists():
            raise OSError("The site is offline")
        return "Published"
"""
CELLS = (
    "topic = Trigger('Oslo')",
    "notes = flaky(topic, retries=1)",
    "draft = Agent(topic, system_prompt='Write a short brief.', tools=[forecast], provider='priced')",
    "titles = Map(['short', 'long'], body=lambda kind: Agent(f'A {kind} title', provider='unpriced'), after=draft)",
    "both = MultiInput(draft, notes, separator='\\n')",
    "check = Approval(both, question='Publish it?')",
    "posted = publish(check.approved)",
)


def reply(request):
    if "refuse" in request.text:
        return Fail(400, "The model refuses that.")
    if request.tools and request.messages[-1]["role"] != "tool":
        return Say(calls=[Call("forecast", {"city": request.text})], tokens=(1000, 100), delay=0.01)
    return Say(f"**Brief:** {(request.tool_results or [request.text])[-1]}", tokens=(2000, 200), delay=0.02)


def stage(park, model, name="digest"):
    model.install(park, "unpriced")
    priced = model.install(park, "priced")
    priced.write_text(priced.read_text() + "price = {input = 10, output = 50}\n")
    return write_graph(*CELLS, setup=SETUP, name=name)
