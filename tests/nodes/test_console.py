import subprocess
import sys

import pytest

from agentpark import ConsoleCommand, NodeFailed, Run, UsageError
from agentpark.engine import capture
from tests.cli.commands import pids_in
from tests.notebooks import write_graph
from tests.system import is_gone, wait_until

# An orphan, a child in a session of its own, and a shell that exits 0 when it is told to stop.
FAMILY = (
    "trap 'exit 0' TERM INT; (sleep 100 & echo $! >> pids); "
    f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(100)' >> pids & "
    "echo $$ >> pids; wait"
)


def python(code):
    return [sys.executable, "-c", code]


def test_ports_and_exit_codes():
    done = ConsoleCommand("echo out; echo err >&2; exit 3", check=False)
    assert (done.text, done.stdout.text, done.stderr.text, done.returncode.data) == ("out\n", "out\n", "err\n", 3)
    with pytest.raises(NodeFailed, match=r"(?s)code 3.*why"):
        ConsoleCommand("echo why >&2; exit 3")


def test_input_is_stdin_and_never_part_of_the_command(park):
    text = "$(touch spliced); é" * 20_000
    assert ConsoleCommand(text, command="cat").text == text
    assert ConsoleCommand(text, command="true").text == ConsoleCommand(command="cat").text == ""
    assert ConsoleCommand("echo '$HOME' $HOME", shell=False).text == "$HOME $HOME\n"
    assert not (park.root / "spliced").exists()
    (park.root / "in.txt").write_text("from a file")
    assert ConsoleCommand(park.root / "in.txt", command="cat").text == "from a file"


def test_a_list_reaches_no_shell_and_may_hold_paths_and_numbers(park):
    show = [sys.executable, "-c", "import sys; print(*sys.argv[1:])"]
    assert ConsoleCommand([*show, "$(echo no)", 2]).text.strip() == "$(echo no) 2"
    assert ConsoleCommand(command=[*show, park.root, 2]).text.strip() == f"{park.root} 2"
    with pytest.raises(UsageError, match=r"command\.3: Input should be a valid string"):
        ConsoleCommand(command=[*show, None])


def test_folder_and_environment(park, monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", "not-for-children")
    assert ConsoleCommand("pwd; echo [$DEMO_API_KEY]", working_path="nodes").text == f"{park.nodes}\n[]\n"


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="nothing to run"):
        ConsoleCommand()
    with pytest.raises(UsageError, match="not a text encoding"):
        ConsoleCommand("true", encoding="klingon")
    with pytest.raises(NodeFailed, match="'no-such-program' cannot be started"):
        ConsoleCommand(command=["no-such-program"])
    with pytest.raises(NodeFailed, match="does not exist"):
        ConsoleCommand("true", working_path="missing")


def test_a_character_split_between_reads():
    code = "import os, time\nfor byte in '月é'.encode('gb18030'): os.write(1, bytes([byte])); time.sleep(0.01)"
    assert ConsoleCommand(command=python(code), encoding="gb18030").text == "月é"


def test_long_output_is_cut_and_kept_whole_without_secrets(park, monkeypatch):
    monkeypatch.setenv("DEMO_TOKEN", "sesame-opens")
    done = ConsoleCommand(command=python("import os; print((os.environ['DEMO_TOKEN'] + ' ') * 400_000 + 'end')"))
    (file,) = (park.memories / "output").iterdir()
    assert len(done.text) < 1_500_000 and done.text.endswith("end\n") and str(file) in done.text
    assert file.read_text().split("‹secret DEMO_TOKEN› ") == [""] * 400_000 + ["end\n"]


def test_endless_output_is_refused(monkeypatch):
    monkeypatch.setattr(capture, "LONGEST_OUTPUT", 3_000_000)
    with pytest.raises(NodeFailed, match="printed over"):
        ConsoleCommand("yes")


def test_output_streams_before_the_end():
    run = write_graph("slow = ConsoleCommand('echo a; echo b >&2; sleep 100')").start()
    texts = (event for event in run.events() if event.kind == "text")
    assert {(event.channel, event.text) for event in (next(texts), next(texts))} == {("text", "a\n"), ("stderr", "b\n")}
    run.stop()


def test_stop_kills_the_whole_tree(park):
    run = write_graph(f"slow = ConsoleCommand({FAMILY!r})", "after = Echo(slow)").start()
    pids = pids_in(park.root / "pids", 3)
    assert (run.stop().status, run["slow"].status) == ("cancelled", "cancelled")
    wait_until(lambda: all(map(is_gone, pids)))


def test_a_timeout_kills_what_outlives_the_shell(park):
    with pytest.raises(NodeFailed, match="timed out"), Run():
        ConsoleCommand("sleep 100 & echo $! > pids", timeout=2)
    wait_until(lambda: is_gone(*pids_in(park.root / "pids", 1)))


def test_no_child_survives_its_owners_kill(park):
    owner = subprocess.Popen(python(f"from agentpark import ConsoleCommand; ConsoleCommand({FAMILY!r})"))
    pids = pids_in(park.root / "pids", 3)
    owner.kill()
    owner.wait()
    wait_until(lambda: all(map(is_gone, pids)))
