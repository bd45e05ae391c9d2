"""No child process outlives a Stop, or a `kill -9` of its owner."""

import json
import os
import subprocess

import psutil
import pytest

from agentpark import Run, open_run
from agentpark.core.processes import MARK
from tests.faults import campaign
from tests.faults.campaign import expect_no_process, forked, processes_in
from tests.flows import graph_of
from tests.system import wait_until

# Neither sleeper has a parent that would lead to it.
SETUP = "import subprocess\ncommand = '(sleep 601 &); (setsid sleep 601 &); sleep 601'"
WAYS = {
    "ConsoleCommand": "a = ConsoleCommand(command=command)",
    "os.system": "@node\ndef work():\n    os.system(command)\na = work()",
    "subprocess": "subprocess.run(command, shell=True, env={'PATH': os.environ['PATH']})",
    "global": "child = subprocess.Popen(command, shell=True)\na = until_file('a')",
    "asyncio": "await (await asyncio.create_subprocess_shell(command)).wait()",
}


def sleepers(park):
    found = []
    for process in processes_in(park):
        try:
            found += [process] * (process.cmdline() == ["sleep", "601"])
        except psutil.Error:
            continue
    return found


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("way", WAYS)
def test_children_end_with_their_run(park, way, end):
    graph_of(SETUP, WAYS[way] + "\ncommand")
    with forked(campaign.command, "run", "flow", "--id", "1") as process:
        wait_until(lambda: len(sleepers(park)) >= 2)
        if end == "stop":
            assert open_run("1").stop().status == "cancelled"
            process.join(campaign.PATIENCE)
    expect_no_process(park)


def test_an_mcp_server_that_ignores_its_input_ends_with_its_owner(park, scripted):
    scripted()
    server = {"command": "sh", "args": ["-c", "(sleep 601 &); sleep 601"], "cwd": str(park.root)}
    (park.root / "mcp.json").write_text(json.dumps({"mcpServers": {"deaf": server}}))
    graph_of("a = Agent('hi', mcp_servers=['deaf'])")
    with forked(campaign.command, "run", "flow"):
        wait_until(lambda: len(sleepers(park)) == 2, campaign.PATIENCE)
    expect_no_process(park)


def test_what_a_finished_run_left_and_what_was_detached_stay(park):
    start = "subprocess.Popen(['sleep', '601'], start_new_session={})"
    graph_of("import subprocess", start.format(False), name="finishes")
    graph_of("import subprocess", start.format(True), start.format(False), "a = until_file('a')")
    try:
        assert campaign.finish(campaign.command, "run", "finishes")[0] == 0
        with forked(campaign.command, "run", "flow"):
            wait_until(lambda: len(sleepers(park)) == 3)
        wait_until(lambda: len(sleepers(park)) == 2)
    finally:
        for process in sleepers(park):
            process.kill()


def test_os_system_gives_the_same_status_in_a_run_and_marks_nothing_outside():
    commands = ["true", "exit 3", "kill -9 $$", "no-such-program 2>/dev/null"]
    outside = [os.system(command) for command in commands]
    with Run():
        assert [os.system(command) for command in commands] == outside
    assert MARK not in subprocess.check_output("env", env={}, text=True)
