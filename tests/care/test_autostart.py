import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentpark import Park
from agentpark.service.autostart import entry_for
from agentpark.service.parks import init_park
from tests.system import skip_outside_ci


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """A park whose name every format has to quote, and a home folder of the test's own."""
    for name in ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    init_park(tmp_path / "Zoë's 100%i & $HOME")
    return Park.find(tmp_path / "Zoë's 100%i & $HOME")


def test_the_entry_is_written_once_and_removed(odd, command, tmp_path):
    words = "service", "--park", odd.root
    file = Path(command(*words).strip())
    assert (
        file.is_relative_to(tmp_path) and command(*words).strip() == str(file) and b"hunter2" not in file.read_bytes()
    )
    assert "--replace" in command(*words, "--port", 9000, code=2)
    command(*words, "--port", 9000, "--replace")
    assert b"9000" in file.read_bytes() and entry_for(Park.find()).file != file
    command(*words, "--remove")
    assert not file.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_systemd_reads_the_command_as_it_is_meant(odd, command):
    if not shutil.which("systemd-analyze"):
        skip_outside_ci("systemd-analyze is not installed")
    verify = ["systemd-analyze", "--user", "verify", command("service", "--park", odd.root).strip()]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0 and "agentpark-" not in done.stderr, done.stderr
    dump = subprocess.run(
        verify, capture_output=True, text=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    ).stdout
    (line,) = (line for line in dump.splitlines() if "Command Line:" in line)
    assert '100%i & \\$HOME" serve --no-browser' in line


def test_launchd_and_windows_get_the_same_command(odd, command):
    job = plistlib.loads(command("service", "--park", odd.root, "--print", "--system", "launchd", "--tls").encode())
    assert job["ProgramArguments"][-5:] == ["--park", str(odd.root), "serve", "--no-browser", "--tls"]
    assert (
        job["RunAtLoad"] and subprocess.run([*job["ProgramArguments"], "--help"], capture_output=True).returncode == 0
    )
    assert b'100%%i & $HOME" "serve" "--no-browser"\r\n' in entry_for(odd, system="windows").content
