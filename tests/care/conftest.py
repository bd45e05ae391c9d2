from tests.replay.conftest import command, scripted

__all__ = ["command", "scripted"]
