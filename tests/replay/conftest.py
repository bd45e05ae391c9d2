from tests.agent.conftest import scripted

__all__ = ["scripted"]
