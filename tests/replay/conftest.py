import pytest

from agentpark.cli import main
from tests.agent.conftest import scripted

__all__ = ["command", "scripted"]


@pytest.fixture
def command(capsys):
    """Runs the command in this process, checks its exit code, and gives stdout, or for a mistake, stderr."""

    def run(*words, code=0):
        capsys.readouterr()
        ended = main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert ended == code, out + err
        return err if code == 2 else out

    return run
