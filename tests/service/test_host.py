"""A host with real worker processes."""

import asyncio
import subprocess
import sys
import time

import psutil

from agentpark.service import workers
from agentpark.service.host import Host
from agentpark.service.runs import stop_run
from agentpark.service.submit import queue_answer, queue_resume, submit
from agentpark.service.triggers import graph_status, start_graph
from agentpark.service.webhooks import webhook_path
from agentpark.store import Store
from tests.notebooks import write_graph
from tests.service.hosting import STEPS, configure, host_process, hosted, logged, runs_of, until
from tests.system import is_gone

WORK = ("text = Trigger()", "done = work(text)")


def test_two_hosts_fire_once_reload_reply_expire_and_reap(park):
    configure(park, idle_seconds=1)
    cells = ("hook = Webhook(wait=60)", "tick = Clock(hours=1)")
    write_graph(*cells, "reply = Echo(hook, prefix='old ')")
    now, parts = [time.time()], []
    start_graph(park, "flow", now=now[0])
    token = webhook_path(park, "flow", "hook").rpartition("/")[2]

    async def part(host):
        parts.append(host)

    async def scenario(host):
        async with Host(park, clock=host.clock, parts=[part]) as second:
            was = host.store.triggers.find_started("flow")
            write_graph(*cells, "late = Approval(tick, expires=0.2)", "reply = Echo(hook, prefix='new ')")
            await until(lambda: host.store.triggers.find_started("flow").digest != was.digest)
            now[0] += 3600
            await until(lambda: [run.status for run in runs_of(park)] == ["done"])
            assert "Expired" in runs_of(park)[0]["late"].rejected.message.meta["comment"]
            reply = await second.webhook("flow", "hook", token=token, headers={}, body=b"hi")
            assert (reply["status"], reply["text"], parts) == ("done", "new hi", [host])
        await until(lambda: not host.dispatcher.workers)

    hosted(park, scenario, clock=lambda: now[0], parts=[part])
    assert graph_status(park, "flow")["triggers"][1]["fired"] == 1


def test_graphs_take_turns_and_a_failed_run_resumes_in_a_worker(park):
    configure(park, max_runs=1)
    write_graph(*WORK, setup=STEPS, name="a")
    write_graph(*WORK, "assert done.text != 'b2' or Path('mended').exists()", setup=STEPS, name="b")
    runs = [submit(park, name[0], name) for name in ("a1", "a2", "a3", "a4", "b1", "b2")]

    async def scenario(host):
        assert [(await host.at_rest(run, 60)).status for run in runs] == ["done"] * 5 + ["failed"]
        (park.root / "mended").touch()
        assert (await host.at_rest(queue_resume(park, runs[-1].id), 60)).status == "done"

    hosted(park, scenario)
    assert logged(park) == ["a1", "b1", "a2", "b2", "a3", "a4"]


def test_a_run_that_crashes_its_worker_fails_alone_with_the_cause(park):
    crash = """
    while text.text == 'bad' and not Path('log').exists():
        time.sleep(0.01)
    if text.text == 'bad':
        os._exit(7)
    """
    write_graph("text = Trigger()", crash, "done = work(text) if text.text == 'good' else None", setup=STEPS)
    (hold := park.root / "hold-good").touch()
    good, bad = submit(park, "flow", "good"), submit(park, "flow", "bad")

    async def scenario(host):
        await host.at_rest(bad, 90)
        hold.unlink()
        await host.at_rest(good, 60)

    hosted(park, scenario)
    assert (good.status, bad.status) == ("done", "failed")
    assert "3 times, last with exit code 7" in str(bad.error)


def test_stop_kills_a_frozen_worker_and_its_other_runs_go_on(park):
    configure(park, stop_seconds=0.2)
    freeze = """
    if done.text == 'frozen':
        time.sleep(0.3)
        note('freezing')
        __import__('re').match('(a+)+$', 'a' * 99 + 'b')  # it never lets go of the interpreter
    """
    write_graph(*WORK, freeze, setup=STEPS)
    write_graph(*WORK, setup=STEPS, name="other")
    (hold := park.root / "hold-good").touch()
    good, frozen = submit(park, "flow", "good"), submit(park, "flow", "frozen")

    async def scenario(host):
        await until(lambda: "freezing" in logged(park))
        hold.unlink()
        assert (await host.at_rest(submit(park, "other", "other"), 60)).status == "done"
        await asyncio.to_thread(stop_run, park, frozen.id)
        await host.at_rest(good, 60)

    hosted(park, scenario)
    assert (good.status, frozen.status) == ("done", "cancelled")


def test_a_restart_lets_a_running_step_finish_and_begins_no_other(park):
    send = "@node\ndef send(text: str) -> str:\n    return work(text).text"
    cells = ("text = Trigger()", "first = send(text)", "second = send(Append(first, text='2'))")
    write_graph(*cells, setup=f"{STEPS}\n{send}")
    (hold := park.root / "hold-a").touch()
    run = submit(park, "flow", "a")

    async def leave(host):
        await until(lambda: logged(park))
        asyncio.get_running_loop().call_later(0.7, hold.unlink)

    hosted(park, leave)
    assert (run.status, run["first"].status, logged(park)) == ("interrupted", "done", ["a"])
    assert hosted(park, lambda host: host.at_rest(run, 60)).status == "done"
    assert logged(park) == ["a", "a2"]


def test_kill_9_loses_no_queued_run_nor_approval_and_repeats_no_side_effect(park):
    configure(park, max_runs_per_graph=1)
    write_graph(*WORK, setup=STEPS)
    send = "@node\ndef send(text: str) -> str:\n    Path('sent').open('a').write(text)\n    time.sleep(99)"
    cells = ("text = Trigger()", "route = Switch(text, cases={'send': 'send'})", "sent = send(route['send'])")
    write_graph(*cells, "check = Approval(route['default'])", setup=f"{STEPS}\n{send}", name="risky")
    (hold := park.root / "hold-2").touch()
    runs = [submit(park, "flow", str(number)) for number in range(1, 6)]
    asking, sending = submit(park, "risky", "ask"), submit(park, "risky", "send")
    with host_process() as process:
        asyncio.run(until(lambda: logged(park) == ["1", "2"] and (park.root / "sent").exists()))
        (request,), family = asking.requests, psutil.Process(process.pid).children(recursive=True)
        process.kill()
        asyncio.run(until(lambda: all(is_gone(process.pid) for process in family)))
    hold.unlink()

    async def scenario(host):
        queue_answer(park, request.id, "yes")
        return [(await host.at_rest(run, 60)).status for run in (*runs, asking, sending)]

    assert hosted(park, scenario) == ["done"] * 6 + ["waiting"]
    assert logged(park) == ["1", "2", "2", "3", "4", "5"]
    assert (sending["sent"].status, (park.root / "sent").read_text()) == ("unknown", "send")


def test_only_notebook_runs_with_no_living_owner_are_adopted(park):
    store = Store.of(park)
    plan = write_graph(*WORK, setup=STEPS).plan("x").save(store)
    made = {kind: store.runs.create("flow", "main", kind, plan=plan) for kind in ("script", "node", "edit", "notebook")}
    store.runs.create("flow", "main", "notebook", plan=plan)
    for record in made.values():
        store.runs.give_up(record.key)
    assert store.queue.abandoned() == [(made["notebook"].key, None)]


def test_a_worker_that_freezes_amid_a_write_does_not_keep_the_store_locked(park, monkeypatch):
    monkeypatch.setattr(workers, "SILENT_SECONDS", 1.5)
    freeze = """
    if done.text and not Path('froze').exists():
        Path('froze').touch()
        Store.of(Park.find()).write(lambda: re.match('(a+)+$', 'a' * 99 + 'b'))
    """
    write_graph(*WORK, freeze, setup=f"{STEPS}\nimport re\nfrom agentpark.store import Park, Store")
    run = submit(park, "flow", "a")
    assert hosted(park, lambda host: host.at_rest(run, 60)).status == "done"
    assert (park.root / "froze").exists()


def test_more_graphs_than_workers_all_get_a_turn_and_a_chat_keeps_its_order(park):
    configure(park, max_workers=1)
    for name in "ab":
        write_graph(*WORK, setup=STEPS, name=name)
    names = [f"a{number}" for number in range(6)]
    runs = [submit(park, name[0], name, conversation="chat") for name in (*names, "b")]

    async def scenario(host):
        return {(await host.at_rest(run, 60)).status for run in runs}

    assert hosted(park, scenario) == {"done"}
    assert logged(park) == [names[0], "b", *names[1:]]


def test_a_chats_next_message_waits_for_one_whose_process_is_killed(park):
    write_graph(*WORK, setup=STEPS)
    (hold := park.root / "hold-one").touch()
    command = [sys.executable, "-m", "agentpark", "run", "flow", "one", "--conversation", "chat"]

    async def scenario(host):
        with subprocess.Popen(command, cwd=park.root, stdin=subprocess.DEVNULL) as first:
            try:
                await until(lambda: logged(park) == ["one"])
                submit(park, "flow", "two", conversation="chat")
                submit(park, "flow", "other")
                await until(lambda: "other" in logged(park))  # so the host has seen both
            finally:
                first.kill()
        hold.unlink()
        await until(lambda: [run.status for run in runs_of(park)] == ["done"] * 3)

    hosted(park, scenario)
    assert logged(park) == ["one", "other", "one", "two"]
