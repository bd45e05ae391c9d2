from collections import Counter

import pytest

from agentpark.testing import ScriptedModel
from tests.agent.conftest import scripted  # noqa: F401
from tests.faults.campaign import IS_LONG
from tests.faults.graphs import model_for


@pytest.fixture
def figures(record_property):
    """What a test counts here is in the long campaign's report."""
    counts = Counter()
    if IS_LONG:
        record_property("figures", counts)
    return counts


@pytest.fixture
def model(park):
    """The provider of the random graphs' agents."""
    (park.root / "marks").touch()
    with ScriptedModel(model_for(park), verify=False) as model:  # a killed client leaves half a request
        model.install()
        yield model
