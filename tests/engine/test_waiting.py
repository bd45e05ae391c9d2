import asyncio
import sys
import time
import traceback

import pytest

from agentpark import Approval, Conflict, Run, UsageError, open_run
from agentpark.engine.loop import engine
from tests.flows import graph_of, marks, output_of, python, results, touch
from tests.system import wait_until

REVIEW = (
    "draft = counted(f'draft {time.time_ns()}')",
    "check = Approval(draft, question=f'At {time.time_ns()}?')",
    "publish = counted(check.approved)",
    "discard = Echo(check.rejected)",
)


def test_an_approval_passes_on_exactly_what_the_person_saw():
    run = graph_of("check = Approval(str(time.time_ns()), question=str(time.time_ns()))").run()
    (seen,) = run.requests
    assert run.resume().wait().requests == [seen]
    assert run.answer("Yes ").wait()["check"].text == seen.message.text


def test_an_answer_may_edit_the_text_and_carry_a_comment():
    run = graph_of(*REVIEW, "note = Echo(check.comment)").run().answer(True, text="better", comment="typo").wait()
    assert [results(run)[name] for name in ("publish", "discard", "note")] == ["better", "skipped", "typo"]


def test_a_rejection_takes_only_its_branch():
    run = graph_of(*REVIEW, "direct = Echo(check)").run().answer("no").wait()
    assert (run.status, run["publish"].status, run["direct"].status) == ("done", "skipped", "skipped")
    assert run["discard"].text == run["draft"].text


def test_another_process_answers_from_the_first_source_and_twice_is_once():
    graph = graph_of(*REVIEW)
    run = graph.run()
    (request,) = run.requests
    graph.path.unlink()
    assert output_of(f"print(open_run('{run.id}').answer('approve').wait().status)") == "done"
    run.answer_request(request, "approve").wait()
    assert marks() == [run["draft"].text] * 2
    with pytest.raises(Conflict, match="already answered"):
        run.answer_request(request, "reject")


def test_an_unclear_answer_changes_nothing():
    run = graph_of("a = Approval('x')").run()
    with pytest.raises(UsageError, match="approve or reject"):
        run.answer("maybe")
    assert (run.status, len(run.requests)) == ("waiting", 1)


def test_a_script_waits_for_an_answer_from_another_process():
    with python("with Run('s', id='1'):\n    print(Ask('Name?').text)") as script:
        store = Run().store
        wait_until(lambda: (record := store.runs.find("1")) and record.status == "waiting")
        open_run("1").answer("Ada")
        assert script.communicate(timeout=30)[0] == "Ada\n"


def test_a_waiting_run_holds_no_thread_task_or_lock():
    run = graph_of(
        "def body(item):\n    os.getpid()\n    return Approval(item).text", "m = Map([1, 2], body=body)"
    ).run()
    assert (run.status, len(run.requests), run.record.owner) == ("waiting", 2, None)
    wait_until(run._execution.over.done)
    wait_until(lambda: not any(task.get_coro().__name__ == "lane" for task in asyncio.all_tasks(engine.loop)))
    wait_until(lambda: not any("body" in _function_names(frame) for frame in sys._current_frames().values()))


def _function_names(frame):
    return [each.f_code.co_name for each, _ in traceback.walk_stack(frame)]


def test_a_run_waits_only_when_its_other_branches_have_ended():
    run = graph_of("a = Approval('x')", "b = until_file('b')", "c = Echo(b.text.title())").start()
    wait_until(lambda: run.requests and marks())
    assert run.wait(timeout=0.1).status == "running"
    touch("go")
    assert (results(run.wait()), marks()) == ({"a": "waiting", "b": "b", "c": "B"}, ["b"])


def test_each_answer_carries_its_own_branch_on_while_the_others_wait():
    cells = [
        f"a{n} = Approval('{n}')\nb{n} = Echo(a{n}.text.title())\nc{n} = Echo(b{n}.text.title())" for n in range(6)
    ]
    run = graph_of(*cells).run()
    for n in range(6):
        assert run.answer(True, to=f"a{n}").wait()[f"c{n}"].text == str(n)
    assert run.status == "done"


def test_parallel_approvals_are_each_bound_to_their_item():
    run = graph_of("m = Map(['x', 'y'], body=lambda to: counted(Approval(to).approved))").run()
    by_item = {request.message.text: request.id for request in run.requests}
    run.answer(True, to=by_item["y"]).wait().answer(False, to=by_item["x"]).wait()
    assert (run["m"].data, marks()) == ([None, "y"], ["y"])


def test_a_maps_first_list_wins():
    run = graph_of("m = Map([str(time.time_ns()) for _ in 'ab'], body=lambda x: Approval(x), concurrency=1)").run()
    items = run["m"].record.inputs()[0].data
    assert run.answer(True).wait().answer(True).wait()["m"].data == items


def test_questions_from_lanes_let_the_run_wait():
    asker = """
    @node(effect="pure")
    async def asker(ctx: Context):
        async def lane(key):
            await ctx.ask(key, key=key)
        await ctx.parallel(map(lane, "ab"))
    """
    run = graph_of(asker, "a = asker()").start().wait(timeout=20)
    assert (run.status, len(run.requests)) == ("waiting", 2)


def test_an_external_step_that_asks_halfway_is_not_begun_again():
    send = "@node\nasync def send(ctx: Context):\n    mark('began')\n    return (await ctx.ask('To whom?')).text"
    run = graph_of(send, "a = send()").run().answer("Ada").wait()
    assert (results(run), marks()) == ({"a": "Ada"}, ["began"])


def test_expiry_rejects_in_a_script():
    check = Approval("x", expires=0.03)
    assert (bool(check.approved), check.rejected.text, check.comment[:7]) == (False, "x", "Expired")


def test_an_expired_request_says_when_and_its_run_can_go_on(monkeypatch):
    run = graph_of("a = Approval('x', expires=3600)", "b = Echo(a.rejected)").run()
    (request,), now = run.requests, time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    with pytest.raises(Conflict, match="expired at"):
        run.answer_request(request, True)
    assert run.resume().wait()["b"].text == "x"


def test_a_script_that_fails_does_not_wait_for_a_person():
    async def main(run):
        async with run:
            waiting = asyncio.ensure_future(Approval("x"))
            await asyncio.to_thread(wait_until, lambda: run.status == "waiting")
            waiting.cancel()
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(main(run := Run()))
    assert run.status == "failed"


def test_a_chats_messages_run_in_order_and_other_chats_do_not_wait():
    graph = graph_of("t = Trigger('')", "a = until_file(t)")
    runs = [graph.start(str(n), conversation="ada") for n in range(4)] + [graph.start("bob", conversation="bob")]
    wait_until(lambda: len(marks()) == 2)
    assert [run.status for run in runs] == ["running", "queued", "queued", "queued", "running"]
    assert runs[2].stop().status == "cancelled"
    touch("go")
    runs[3].wait()
    assert [text for text in marks() if text != "bob"] == ["0", "1", "3"]


def test_a_waiting_run_yields_its_place_in_the_chat():
    graph = graph_of("t = Trigger('')", "a = Ask(t)")
    first, second = (graph.start(text, conversation="ada") for text in "12")
    assert [(r.question, r.audience) for r in first.wait().requests + second.wait().requests] == [
        ("1", "ada"),
        ("2", "ada"),
    ]
    assert second.answer("two").wait()["a"].text == "two"
