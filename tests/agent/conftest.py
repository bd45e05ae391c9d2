from contextlib import ExitStack

import pytest

from agentpark.testing import ScriptedModel


@pytest.fixture
def scripted(park):
    """Starts a scripted model as the park's only provider."""
    with ExitStack() as stack:

        def start(script=None):
            model = stack.enter_context(ScriptedModel(script))
            model.install()
            return model

        yield start
