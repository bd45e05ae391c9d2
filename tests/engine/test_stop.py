import asyncio
import signal
import sys
import threading

import pytest

from agentpark import Conflict, Context, Echo, Loop, Run, Stopped, node, open_run
from agentpark.engine import attempts
from tests.flows import graph_of, marks, python, results, touch
from tests.system import is_gone, wait_until

# It starts a child of its own, and would exit 0 if it were asked politely.
PARENT = """
import os, signal, subprocess, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
open(os.environ["AGENTPARK_HOME"] + "/marks", "w").write(f"{os.getpid()}\\n{child.pid}\\n")
child.wait()
"""


def test_stopped_work_is_cancelled_and_runs_again_on_resume():
    run = graph_of("a = until_file('a')", "b = counted(a)").start()
    wait_until(marks)
    assert (run.stop().status, results(run)) == ("cancelled", {"a": "cancelled", "b": "cancelled"})
    touch("go")
    assert (run.resume().wait().status, marks()) == ("done", ["a", "a", "a"])


@pytest.mark.parametrize(
    "code",
    [
        "@node\ndef work():\n    subprocess.run(command)\na = work()",
        "subprocess.run(command)",
        "@node\nasync def work():\n    p = await asyncio.create_subprocess_exec(*command)\n"
        "    await p.wait()\na = work()",
        "p = await asyncio.create_subprocess_exec(*command)\nawait p.wait()",
        "async def work(_):\n    p = await asyncio.create_subprocess_exec(*command)\n    await p.wait()\n"
        "a = Map([1], body=work)",
    ],
)
def test_stop_kills_child_processes_and_theirs(code):
    run = graph_of(f"import subprocess, sys\ncommand = [sys.executable, '-c', {PARENT!r}]", code).start()
    wait_until(lambda: len(marks()) == 2)
    assert run.stop().status == "cancelled"
    wait_until(lambda: all(map(is_gone, marks())), seconds=15)


def test_a_function_that_ignores_its_cancellation_is_still_cancelled(monkeypatch):
    monkeypatch.setattr(attempts, "GRACE_SECONDS", 0.05)
    stubborn = """
    @node
    async def stubborn():
        while not os.path.exists(in_park("go")):
            try:
                await asyncio.sleep(0.01, mark("tick"))
            except BaseException:
                pass
        mark("ended")
    """
    run = graph_of(stubborn, "a = stubborn()").start()
    wait_until(marks)
    assert results(run.stop()) == {"a": "cancelled"}
    touch("go")
    wait_until(lambda: "ended" in marks())
    assert results(run) == {"a": "cancelled"}


def test_a_stop_from_another_process_reaches_a_script():
    with python("with Run(id='1'):\n    until_file('a').text") as script:
        wait_until(marks)
        run = open_run("1").stop()
        assert (run.status, set(results(run).values()), script.wait(30)) == ("cancelled", {"cancelled"}, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_is_a_clean_stop():
    code = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += "with Run(id='1'):\n    until_file('a')"
    with python(code) as script:
        wait_until(marks)
        script.send_signal(signal.SIGINT)
        script.wait(30)
    assert open_run("1").status == "cancelled"


def test_stopping_a_waiting_run_withdraws_its_request_until_it_is_resumed():
    run = graph_of("a = Approval('x')").run()
    (request,) = run.requests
    assert (run.stop().status, run.requests, results(run)) == ("cancelled", [], {"a": "cancelled"})
    with pytest.raises(Conflict, match="withdrawn"):
        run.answer_request(request, True)
    assert run.resume().wait().answer(True).wait().status == "done"


def test_a_stop_at_any_moment_ends_the_run_with_nothing_left_open():
    graph = graph_of("m = Map(range(4), body=lambda i: Loop(i, body=lambda m: Echo(m.text.title()), count=None))")
    for n in range(30):
        run = graph.start(conversation="chat" if n % 2 else None)
        threading.Event().wait(n / 3000)
        assert run.stop().status == "cancelled"
        assert {step.status for step in run.store.steps.all(run.key)} <= {"done", "cancelled"}


def test_a_loop_that_makes_no_node_can_be_stopped():
    with pytest.raises(Stopped), Run() as run:
        outer = Echo("x")
        Loop(outer, body=lambda _: outer, count=None)
        wait_until(lambda: "Loop/3" in run)
        run.stop()
    assert run.status == "cancelled"


def test_a_node_can_stop_its_own_run():
    @node
    async def give_up(ctx: Context):
        open_run(ctx.run.id).stop()
        await asyncio.sleep(600)

    with pytest.raises(Stopped):
        give_up()
