"""The public names, what importing costs, and installs outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest

import agentpark
from agentpark.core.park import FOLDERS
from tests.notebooks import notebook_source

ROOT = Path(__file__).parents[1]
ASSETS = [folder for folder in FOLDERS if folder != "memories"]
EXPORTS = """
    Agent AgentParkError Append Approval Ask ChannelReceiver ChannelSender Clock CodingTask Conflict ConsoleCommand
    Context Data Echo Event Graph GraphRun GuiAgent ImageGeneration InputOutputTest Loop Map MergeBranch Message Meta
    ModelGeneration ModelTextureGeneration MultiInput Node NodeFailed NotFound OnEvent Park Port Ports ProviderError
    Resource Response Run RunEvent SaveFile Settings Skipped Stopped StoreError Subgraph Switch Text TimerTrigger
    ToolCall Trigger Usage UsageError VideoChangePerson VideoGeneration Webhook catalog needs_approval node node_type
    open_run run_context
"""


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_export_list():
    assert sorted(agentpark.__all__) == EXPORTS.split()
    assert all(callable(getattr(agentpark, name)) for name in agentpark.__all__)


@pytest.mark.parametrize("module", ["agentpark", "agentpark.cli"])
def test_importing_loads_nothing_heavy(module):
    loaded = output(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)").split()
    assert not {"marimo", "openai", "google.genai", "fastapi", "httpx"} & set(loaded)


@pytest.fixture
def checkout(tmp_path):
    """The project's files as they are now, committed to a repository of their own."""
    copy = tmp_path / "checkout"
    for folder in ("agentpark", "pytest_agentpark", "docs", *ASSETS):
        shutil.copytree(ROOT / folder, copy / folder)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        output(*git, *words, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_install_makes_a_working_park(source, checkout, tmp_path, monkeypatch):
    monkeypatch.delenv("AGENTPARK_HOME")
    monkeypatch.chdir(tmp_path)
    venv.create(environment := tmp_path / "venv", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    # The libraries are borrowed, but not the .pth files that would lead back to the checkout.
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python, requirement = Path(paths["scripts"], "python"), f"git+{checkout.as_uri()}"
    if source != "git":
        for private in ("notes.txt", "skills/.env", "backups/backup.zip", "recordings/run.yaml"):
            (checkout / private).parent.mkdir(exist_ok=True)
            (checkout / private).touch()
        output(sys.executable, "-m", "build", "--no-isolation", f"--{source}", "--outdir", "dist", checkout)
        (requirement,) = Path("dist").iterdir()
    if source == "sdist":
        with tarfile.open(requirement) as archive:
            assert not {"notes.txt", ".env", "backup.zip", "run.yaml"} & {
                Path(name).name for name in archive.getnames()
            }
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--disable-pip-version-check"]
    output(python, "-m", "pip", "install", *offline, requirement)
    expected = [path.relative_to(checkout) for folder in ASSETS for path in (checkout / folder).glob("[!._]*")]
    checkout.rename("gone")

    command = python.with_name("agentpark")
    assert str(environment) in output(python, "-c", "import agentpark; print(agentpark.__file__)")
    if source == "wheel":
        output(sys.executable, ROOT / "packaging" / "check.py", command)
    output(command, "init", "new")
    assert expected and [path for path in expected if not Path("new", path).exists()] == []
    Path("new/workspaces/flow.py").write_text(notebook_source("topic = Trigger('')", "said = Append(topic, text='!')"))
    assert output(command, "run", "flow", "hello", cwd="new") == "hello!\n"
