"""Images that tools return."""

import pytest

from agentpark import Agent
from agentpark.capabilities.results import FOR_THE_MODEL
from agentpark.core.errors import NodeFailed
from agentpark.core.message import Message, Resource
from agentpark.service.replay.files import record_run
from agentpark.service.replay.replay import replay_graph
from agentpark.testing import Call, Fail, ScriptedModel
from tests.capabilities.helpers import mock, set_servers, write
from tests.flows import graph_of
from tests.providers.vendors import VENDORS


def test_every_vendor_is_shown_the_images_of_all_calls(park):
    set_servers(camera=mock("camera"))
    for vendor in VENDORS:
        with vendor([[Call("camera__pid"), Call("camera__tree")], Call("camera__env"), "Seen."]) as model:
            model.install()
            assert Agent("Look.", mcp_servers=["camera"]).text == "Seen."
        assert [str(request.body).count("iVBORw0KGgo") for request in model.requests] == [0, 2, 1], vendor


def test_a_model_that_cannot_see_is_told_and_goes_on(park, scripted):
    set_servers(camera=mock("camera"))
    model = scripted([Call("camera__pid"), Fail(500, "image input is not supported"), Call("nothing"), "Blind."])
    run = graph_of("look = Agent('Look.', mcp_servers=['camera'])").run()
    assert run["look"].text == "Blind."
    assert "cannot be shown to you" in model.requests[2].text and "iVBOR" not in str(model.requests[3].body)
    assert replay_graph(park, record_run(park, run.id)).difference is None


def test_only_a_screenshot_cannot_be_spared(park):
    file = write("a.png", "picture")

    def chart() -> Resource:
        return Resource.of(file)

    def screen() -> Message:
        return Message(chart(), FOR_THE_MODEL)

    with ScriptedModel([Call("chart"), "Blind.", Call("screen")]) as model:
        model.install(id="blind")
        write("providers/blind.toml", (park.providers / "blind.toml").read_text() + '\nfeatures = ["tools"]')
        assert Agent("Look.", tools=[chart]).text == "Blind."
        assert "cannot be shown to you: a.png" in model.requests[1].text
        assert model.requests[1].tool_results == [str(file)]
        with pytest.raises(NodeFailed, match="takes no image input"):
            Agent("Look.", tools=[screen])
