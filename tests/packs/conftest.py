import pytest

from tests.packs.parks import makers_park


@pytest.fixture
def maker(tmp_path):
    return makers_park(tmp_path / "maker")


@pytest.fixture
def shelf(tmp_path):
    return tmp_path / "shelf"
