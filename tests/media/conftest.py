import pytest

from tests.media import vendors
from tests.media.files import movie, picture, sound


@pytest.fixture
def host():
    with vendors.FileHost() as server:
        yield server


def _fixture_of(kind):
    @pytest.fixture
    def vendor(host, park):
        with kind(host) as server:
            yield server.install(park)

    return vendor


ark, openai, gemini, wan, rodin = map(
    _fixture_of, (vendors.Ark, vendors.OpenAi, vendors.Gemini, vendors.DashScope, vendors.Rodin)
)


@pytest.fixture
def media(park):
    """Files in the park, where relative paths start."""
    files = {
        "cat.png": picture(),
        "照片.PNG": picture(format="JPEG"),
        "tiny.png": picture(20, 20),
        "fake.png": b"words",
    }
    files |= {"clip.mp4": movie(), "long.mp4": movie(40), "ten.mp4": movie(10), "slow.mp4": movie(fps=10)}
    for name, content in (files | {"hum.wav": sound(), "chair.obj": b"v 0 0 0\n"}).items():
        (park.root / name).write_bytes(content)
    return park.root
