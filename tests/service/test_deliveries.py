"""What webhooks, events and `submit` put in the queue. The tests themselves run what is queued."""

import hmac

import httpx
import pytest

from agentpark import Event, Run, UsageError
from agentpark.core.limits import QueueFull
from agentpark.notebook import event
from agentpark.service.submit import submit
from agentpark.service.triggers import start_graph, stop_graph
from agentpark.service.webhooks import Refused, deliver_webhook, webhook_path
from agentpark.store import Store
from tests.notebooks import write_graph
from tests.service.hosting import configure, runs_of


def started(park, *cells, name="flow"):
    graph = write_graph(*cells, name=name)
    start_graph(park, name)
    return graph


def post(park, token=None, **content):
    request = httpx.Request("POST", "http://127.0.0.1/", **content)
    token = webhook_path(park, "flow", "hook").rpartition("/")[2] if token is None else token
    return deliver_webhook(park, "flow", "hook", token=token, headers=request.headers, body=request.read())


def run_the_queue(park):
    while queued := [run for run in runs_of(park) if run.status == "queued"]:
        for run in queued:
            run.resume().wait()


def test_the_queue_is_bounded_and_an_id_makes_one_run(park):
    configure(park, max_queued=2)
    write_graph("text = Trigger()")
    first, _ = submit(park, "flow", "a", id="one"), submit(park, "flow", "b")
    with pytest.raises(QueueFull, match="max_queued"):
        submit(park, "flow", "c")
    assert submit(park, "flow", "a", id="one").key == first.key
    assert len(runs_of(park)) == 2


def test_a_webhook_takes_json_forms_text_and_files(park):
    def received(**content):
        return post(park, **content).run.resume().wait()["hook"]

    started(park, "hook = Webhook()")
    assert received(json={"a": [1]}).data == {"a": [1]}
    assert received(data={"a": ["1", "2"], "b": "é"}).data == {"a": ["1", "2"], "b": "é"}
    assert received(content="héllo").text == "héllo"
    content = bytes(range(256)) + b"\r\n\n\r"
    form = received(data={"名": "é"}, files={"file": ("../图.png", content)})
    assert (form.data, form.files[0].name, form.files[0].path.read_bytes()) == ({"名": "é"}, "图.png", content)
    assert form.files[0].path.is_relative_to(park.memories)
    for kind in ("application/json", "multipart/form-data; boundary=x", "application/x-www-form-urlencoded"):
        with pytest.raises(UsageError, match="The body is not"):
            post(park, content="{", headers={"content-type": kind})
    assert len(runs_of(park)) == 4


def test_a_repeated_delivery_makes_one_run(park):
    started(park, "hook = Webhook()")
    first, again = (post(park, json=1, headers={"X-GitHub-Delivery": "7"}) for _ in range(2))
    assert (first.repeated, again.repeated, again.run.id) == (False, True, first.run.id)


def test_only_the_current_token_of_a_started_graph_is_taken(park):
    started(park, "hook = Webhook()")
    token = webhook_path(park, "flow", "hook").rpartition("/")[2]
    stop_graph(park, "flow")
    with pytest.raises(Refused):
        post(park, token)
    start_graph(park, "flow")
    post(park, token)
    webhook_path(park, "flow", "hook", renew=True)
    for wrong in (token, "", "é"):
        with pytest.raises(Refused):
            post(park, wrong)
    assert len(runs_of(park)) == 1


def test_a_signed_webhook_takes_only_the_signed_body(park):
    (park.root / ".env").write_text("HOOK_SECRET=made-up-secret")
    started(park, "hook = Webhook(secret_env='HOOK_SECRET')")
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.digest(b"made-up-secret", b"yes", "sha256").hex()}
    post(park, "", content="yes", headers=signed)
    for headers in (signed, {}):
        with pytest.raises(Refused):
            post(park, "", content="no", headers=headers)
    assert len(runs_of(park)) == 1


def test_an_event_from_a_script_reaches_each_started_graph_once(park):
    for name in ("flow", "other", "stopped"):
        started(park, "heard = OnEvent('news')", name=name)
    stop_graph(park, "stopped")
    with Run(id="once") as run:
        sent = Event("hello", key="news")
    store = Store.of(park)
    step = store.steps.get(run.key, "sent")
    step.status = "running"  # as a crash leaves it, just after the runs were queued
    store.write(lambda: store.steps.save([step]))
    with Run(id="once"):
        sent = Event("hello", key="news")
    assert (sent.text, run["sent"].record.attempts) == ("hello", 2)
    assert [len(runs_of(park, name)) for name in ("flow", "other", "stopped")] == [1, 1, 0]
    assert runs_of(park)[0].resume().wait()["heard"].text == "hello"


def test_a_cycle_of_events_meets_its_limit(park):
    started(park, "heard = OnEvent('ping')", "again = Event(heard, key='ping')")
    Event("x", key="ping")
    run_the_queue(park)
    assert [run.status for run in runs_of(park)] == ["done"] * 24 + ["failed"]
    assert "25 events in a row" in str(runs_of(park)[-1].error)


def test_a_cycle_that_branches_meets_its_limit(park, monkeypatch):
    monkeypatch.setattr(event, "MOST_RUNS_IN_CYCLES", 20)
    started(park, "heard = OnEvent('ping')", "a = Event(heard, key='ping')", "b = Event(heard, key='ping')")
    Event("x", key="ping")
    run_the_queue(park)
    assert len(runs_of(park)) == 21
