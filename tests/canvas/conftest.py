import pytest

from tests.canvas.drawer import Drawer
from tests.pages.conftest import model, pages_server, phone, server  # noqa: F401
from tests.pages.visitor import WIDE


@pytest.fixture
def canvas(server, new_page):  # noqa: F811
    return Drawer(new_page(**WIDE), server)
