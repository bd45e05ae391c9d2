import asyncio
import threading

from agentpark import Context, Run, node
from tests.flows import graph_of, marks, touch
from tests.system import wait_until

TALK = """
@node(effect="paid")
def talk(letter: str, ctx: Context):
    ctx.stream(letter * 3)
    until_file.function(letter)
    ctx.stream(letter * 2)
    return letter * 5
"""


def text_in(events):
    text = ""
    for event in events:
        text = text[: event.offset] + event.text if event.kind == "text" else text
    return text


def poll_until_text(feed):
    seen = []
    wait_until(lambda: seen.extend(feed.poll()) or text_in(seen))
    return seen


def test_text_adds_up_to_the_result_for_early_late_and_returning_readers():
    run = graph_of(TALK, "a = talk('a')").start()
    feed = run.events()
    early = poll_until_text(feed)
    assert text_in(early) == "aaa"
    touch("go")
    whole = [*early, *feed]
    assert text_in(whole) == text_in(run.events()) == text_in([*early, *run.events(after=early[-1].seq)]) == "aaaaa"
    assert "".join(event.text for event in whole if event.kind == "text") == "aaaaa"
    states = [(event.path, event.status) for event in whole if event.status]
    assert states == [("", "running"), ("a", "running"), ("a", "done"), ("", "done")]


def test_a_reader_who_saw_a_failed_try_ends_with_the_result():
    seen_first_try = threading.Event()

    @node(effect="paid")
    def flaky(ctx: Context):
        ctx.stream("right answer" if seen_first_try.is_set() else "wrong")
        if seen_first_try.is_set():
            return "right answer"
        seen_first_try.wait(30)
        raise OSError

    with Run() as run:
        flaky(retries=1)
        feed = run.events()
        early = poll_until_text(feed)
        seen_first_try.set()
    assert text_in([*early, *feed]) == "right answer"


def test_concurrent_runs_keep_their_streams_and_their_stops_apart():
    graph = graph_of(TALK, "t = Trigger('')", "a = talk(t)")
    first, second = graph.start("a"), graph.start("b")
    wait_until(lambda: len(marks()) == 2, 30)
    first.stop()
    touch("go")

    async def follow():
        return [event async for event in second.events()]

    assert (text_in(first.events()), first.status) == ("aaa", "cancelled")
    assert (text_in(asyncio.run(follow())), second.status) == ("bbbbb", "done")
