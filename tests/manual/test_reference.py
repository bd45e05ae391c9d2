"""The reference pages say what the code does."""

import re
import tomllib

import pytest

from agentpark.channels.contract import AccountSettings
from agentpark.coding.options import Options
from agentpark.core import budget
from agentpark.core.addresses import NotifySettings
from agentpark.core.limits import Limits
from agentpark.service.doctor import validate
from agentpark.service.mcp_access import Access
from agentpark.service.telemetry import Telemetry
from agentpark.store.migrations import MIGRATIONS
from tests.manual.reference import COMMAND, DOCS, PAGES, render

SETTINGS = (DOCS / "settings.md").read_text("utf-8")
TOML = "\n".join(re.findall(r"```toml\n(.*?)```", SETTINGS, re.DOTALL))
MODELS = {
    "service": Limits,
    "channels": AccountSettings,
    "notify": NotifySettings,
    "coding": Options,
    "mcp_server": Access,
    "telemetry": Telemetry,
}


@pytest.fixture(scope="module")
def source():
    return "\n".join(file.read_text("utf-8") for file in (DOCS.parent / "agentpark").rglob("*.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_pages_are_up_to_date(page):
    assert page.read_text("utf-8") == render(page), f"Run: {COMMAND}"


def test_the_settings_page_has_every_key_with_its_default(source, park):
    shown, defaults = tomllib.loads(TOML), tomllib.loads(re.sub(r".*# example.*", "", TOML))
    assert set(re.findall(r'park\.settings\.get\("(\w+)"', source)) | {"allowed_hosts"} == set(shown)
    assert defaults["budget"] == budget.DEFAULTS
    for name, model in MODELS.items():
        table, default = (each[name]["telegram"] if name == "channels" else each[name] for each in (shown, defaults))
        assert set(table) == set(model.model_fields), name
        model.model_validate(table)
        assert model.model_validate(default).model_dump() == model().model_dump(), name
    (park.root / "agentpark.toml").write_text(TOML)
    assert [check for check in validate(park)["checks"] if check["status"] == "error"] == []


def test_the_settings_page_has_every_variable(source):
    read = re.findall(r'(?:secrets\.get|secret|api_key_env=|_variable)\(?(?:park, )?"([A-Z][A-Z0-9_]+)"', source)
    ours = re.findall(r'"((?:AGENTPARK|SLACK|TELEGRAM)_[A-Z_]+)"', source)
    no_variables = {"AGENTPARK_MCP_TOKEN", "NAME"}  # what a token is masked as, and a word of advice
    assert {name for name in (*read, *ours) if f"`{name}`" not in SETTINGS} <= no_variables


def test_the_architecture_page_has_every_table():
    page = (DOCS / "architecture.md").read_text("utf-8")
    names = re.findall(r"CREATE TABLE (\w+)", "".join(MIGRATIONS))
    tables = {re.sub(r"^channel_.*", "channel_*", name) for name in names}
    assert {name for name in tables if f"`{name}`" not in page} == set()
