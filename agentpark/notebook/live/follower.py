"""Keeps up with one conversation's runs of one graph in the journal, whichever process runs them."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import dataclass, field

from agentpark.engine.feed import EventFeed
from agentpark.store import Store
from agentpark.store.events import RunEvent
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

RUNS_LISTED = 30
MOST_NOTICES = 5
OWNER_CHECK_SECONDS = 1  # a process that dies writes nothing


@dataclass
class News:
    moved: set[str] = field(default_factory=set)  # nodes whose own record changed
    busy: set[str] = field(default_factory=set)  # nodes inside which something happened
    text: list[RunEvent] = field(default_factory=list)


class Follower:
    def __init__(self, store: Store, graph: str, conversation: str) -> None:
        self.store = store
        self.graph = graph
        self.conversation = conversation
        self.listed: list[RunRecord] = []  # newest first, without the editor's runs of single nodes
        self.requests: list[Request] = []
        self.pins: dict[str, int] = {}
        self.notices: dict[str, list[str]] = defaultdict(list)
        self.streamed: dict[str, list[RunEvent]] = defaultdict(list)  # for a page that opens in mid-stream
        self._runs: dict[int, RunRecord] = {}
        self._feeds: dict[int, EventFeed] = {}
        self._latest: dict[str, StepRecord | None] = {}
        self._revision: object = None
        self._checked = 0.0
        newest = store.runs.newest(graph=graph, conversation=conversation, limit=1)
        self._newest_key = newest[0].key if newest else 0
        self.poll()

    @property
    def unfinished(self) -> list[RunRecord]:
        return [self._runs[key] for key in sorted(self._feeds)]

    @property
    def is_busy(self) -> bool:
        return any(run.status in ("queued", "running") for run in self.unfinished)

    def run(self, key: int) -> RunRecord:
        if key not in self._runs:
            self._runs[key] = self.store.runs.by_key(key)
        return self._runs[key]

    def latest(self, name: str) -> StepRecord | None:
        """The node's record in the newest run in which it took part."""
        if name not in self._latest:
            self._latest[name] = self.store.steps.last(self.graph, self.conversation, name, done=False)
        return self._latest[name]

    def last_result(self, name: str) -> StepRecord | None:
        latest = self.latest(name)
        if latest is None or latest.status == "done":
            return latest
        return self.store.steps.last(self.graph, self.conversation, name)

    def poll(self) -> News | None:
        """What has happened since the last call; None if the store has not changed."""
        revision, now = self.store.revision(), time.monotonic()
        if revision == self._revision and not (self._feeds and now > self._checked + OWNER_CHECK_SECONDS):
            return None
        self._revision, self._checked = revision, now
        news = News()
        for run in self._runs_that_may_have_moved():
            self._follow(run, news)
        for name in news.moved:
            self._latest.pop(name, None)
        requests = self.store.requests
        self.requests = [request for run in self.unfinished for request in requests.pending(run=run.key)]
        self.pins = self.store.memory.pins(self.graph, self.conversation)
        return news

    def _runs_that_may_have_moved(self) -> list[RunRecord]:
        runs, graph, conversation = self.store.runs, self.graph, self.conversation
        was_listed = {run.key: run.ended for run in self.listed}
        self.listed = runs.newest(graph=graph, conversation=conversation, edits=False, limit=RUNS_LISTED)
        new = runs.newest(graph=graph, conversation=conversation, after=self._newest_key, limit=-1)
        self._newest_key = new[0].key if new else self._newest_key
        resumed = [run for run in self.listed if was_listed.get(run.key, run.ended) != run.ended]
        unfinished = runs.unfinished(graph=graph, conversation=conversation)[-RUNS_LISTED:]
        found = {run.key: run for run in (*resumed, *new, *unfinished)}
        found |= {key: runs.by_key(key) for key in self._feeds.keys() - found.keys()}
        return [found[key] for key in sorted(found)]

    def _follow(self, run: RunRecord, news: News) -> None:
        was, self._runs[run.key] = self._runs.get(run.key), run
        feed = self._feeds.setdefault(run.key, EventFeed(self.store, run.key))
        while events := feed.poll():
            for event in events:
                self._take(run, event, news)
        if was is None or was.status != run.status:  # queued steps, and those of a dead owner, have no events
            news.moved.update(step.path for step in self.store.steps.top(run.key))
        if run.ended is not None:
            del self._feeds[run.key]

    def _take(self, run: RunRecord, event: RunEvent, news: News) -> None:
        name, latest = event.node, self._latest.get(event.node)
        if not name or (latest and latest.run > run.key):
            return  # a newer run has the card
        if event.kind == "text":
            self.streamed[name].append(event)
            news.text.append(event)
            return
        news.busy.add(name)
        if event.kind == "notice":
            self.notices[name] = [*self.notices[name], event.text][-MOST_NOTICES:]
        elif event.kind == "step" and event.path == name:
            news.moved.add(name)
            if event.status in ("running", "done") and not (
                latest and latest.run == run.key and event.status == "running"
            ):
                self.streamed.pop(name, None)
            if event.status == "running" and not (latest and latest.run == run.key):
                self.notices.pop(name, None)
