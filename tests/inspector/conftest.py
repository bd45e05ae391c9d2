import pytest

from agentpark.testing import ScriptedModel
from tests.inspector.scene import reply, stage


@pytest.fixture
def model():
    with ScriptedModel(reply) as scripted:
        yield scripted


@pytest.fixture
def digest(park, model):
    return stage(park, model)
