"""An original graph's links as steps without cycles.

The original passes each message along every link, so any node can be fed by several, or by its own results. Here a
node runs once in a run: several feeders meet in a MultiInput, and a cycle becomes the body of a Loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import networkx

from agentpark.core.errors import UsageError
from agentpark.nodes._agent.settings import DEFAULT_HISTORY
from agentpark.nodes._registry import built_in
from agentpark.service.importing.nodes import TYPES, Translator
from agentpark.service.importing.source import Json, OldGraph, OldNode

UNKNOWN = "not_imported"
DEEPEST_LOOP = 8
_PORTS = {"ConsoleCommand": 3, "InputOutputTest": 4, "Loop": 2}
AGAIN = 0  # a Loop's first port; inside its body, it stands for the pass's message


class Feed(NamedTuple):
    step: Step
    port: int = 0


@dataclass(eq=False)
class Step:
    name: str
    kind: str
    settings: Json = field(default_factory=dict)
    inputs: dict[int, list[Feed]] = field(default_factory=dict)  # by slot
    old: OldNode | None = None
    remarks: list[str] = field(default_factory=list)
    body: list[Step] | None = None
    result: list[Feed] = field(default_factory=list)  # what a pass of the body gives

    @property
    def is_trigger(self) -> bool:
        return self.kind != UNKNOWN and built_in(self.kind).is_trigger

    @property
    def feeds(self) -> list[Feed]:
        return [feed for feeds in self.inputs.values() for feed in feeds]

    @property
    def needs(self) -> list[Feed]:
        """Its feeds, and what its body takes from outside."""
        inner = [feed for step in self.body or () for feed in step.needs]
        own = {self, *(self.body or ())}
        return self.feeds + [feed for feed in inner if feed.step not in own]

    @property
    def depth(self) -> int:
        return 0 if self.body is None else 1 + max((step.depth for step in self.body), default=0)


class Wiring:
    def __init__(self, graph: OldGraph, translator: Translator, senders: dict[str, int]) -> None:
        """`senders` counts the workspace's event nodes that have an input, by their key."""
        self._graph, self._translator = graph, translator
        by_id = {id: self._step(node) for id, node in graph.nodes.items()}
        self.steps = list(by_id.values())
        for link in graph.links:
            self._link(by_id[link.source], link.port, by_id[link.target], link.slot)
        self._split_events(senders)
        self._bypass_triggers()
        self._give_starts()
        while loops := [step for step in self.steps if step.kind == "Loop" and step.body is None]:
            network = _network(self.steps)
            branches = {loop: self._branch(loop, network) for loop in loops}
            if innermost := [loop for loop in loops if branches.keys().isdisjoint(branches[loop])]:
                loop = min(innermost, key=lambda loop: len(branches[loop]))
                self._enclose(loop, branches[loop], network)
            else:
                self._untangle(branches)
        self.steps = self._ordered(self.steps, {})

    def _say(self, step: Step, remark: str) -> None:
        step.remarks = list(dict.fromkeys([*step.remarks, remark]))
        self._translator.source.note(f"{self._graph.id}/{step.old.id if step.old else step.name}", remark)

    def _step(self, node: OldNode) -> Step:
        if node.type_id not in TYPES:
            step = Step(node.id, UNKNOWN, old=node)
            self._say(step, f"Its type, {node.type_id}, has no counterpart here. It and all that it feeds are skipped.")
            return step
        kind = TYPES[node.type_id][0]
        settings = self._translator.settings(node, kind, f"{self._graph.id}/{node.id}")
        step = Step(settings.pop("name", node.id), kind, settings, old=node)
        if kind.startswith("Channel"):
            self._say(step, "Its channel's login was not carried over. `agentpark channels` sets one up.")
        return step

    def _link(self, source: Step, port: int, target: Step, slot: int) -> None:
        slots = {"MultiInput": slot + 1, "InputOutputTest": 3}.get(target.kind, 1)
        if source.kind != UNKNOWN and port >= _PORTS.get(source.kind, 1):
            self._say(source, f"It has no output {port}, so the link to '{target.name}' was left out.")
        elif Feed(source, port) not in (feeds := target.inputs.setdefault(slot if slot < slots else 0, [])):
            feeds.append(Feed(source, port))

    def _split_events(self, senders: dict[str, int]) -> None:
        """An event node forwarded its input, and had all others of its key forward it too."""
        for step in [step for step in self.steps if step.kind == "Event"]:
            key = step.settings["key"] = str(step.settings.get("key", "")).strip()
            followers = [other for other in self.steps if Feed(step) in other.feeds]
            if not key:
                step.kind, step.settings = "Echo", {}
            elif not step.inputs:
                step.kind = "OnEvent"
            elif followers and senders.get(key, 0) > 1:
                heard = Step(f"{step.name} heard", "OnEvent", {"key": key})
                self.steps.append(heard)
                _redirect(followers, {step: heard})
                self._say(
                    step, "It both sends and hears its key, so what follows runs only while the graph is started."
                )

    def _bypass_triggers(self) -> None:
        """A trigger forwarded what it was sent. Here it only starts runs, so its feeders feed its followers."""
        for trigger in [step for step in self.steps if step.is_trigger and step.inputs]:
            feeders, trigger.inputs = [feed for feed in trigger.feeds if feed.step is not trigger], {}
            self._say(trigger, "A trigger takes no input here. What fed it now feeds its followers.")
            for feeds in (feeds for step in self.steps for feeds in step.inputs.values() if Feed(trigger) in feeds):
                feeds += [feed for feed in feeders if feed not in feeds]

    def _give_starts(self) -> None:
        """Here, what hangs on no trigger would run in every run. In the original it waited for a message."""
        network, has_trigger = _network(self.steps), any(step.is_trigger for step in self.steps)
        place = {step: number for number, step in enumerate(self.steps)}
        groups = networkx.condensation(network)
        heads = [
            min(groups.nodes[group]["members"], key=lambda step: (step.kind != "Loop", place[step]))
            for group in groups
            if not groups.in_degree(group)
        ]
        for head in sorted((head for head in heads if not head.is_trigger), key=place.__getitem__):
            start = Step(f"{head.name} start", "Trigger")
            if has_trigger:
                start.kind, start.settings = "OnEvent", {"key": f"{self._graph.id}/{head.name}"[:200]}
                start.remarks.append(f"Nothing fed '{head.name}'. It waits for a message to it, or for this event.")
            head.inputs.setdefault(0, []).append(Feed(start))
            self.steps.append(start)

    def _branch(self, loop: Step, network: networkx.DiGraph) -> list[Step]:
        first = [step for step in network.successors(loop) if Feed(loop, AGAIN) in step.needs]
        reached = _reach(network, first, lambda step: step is not loop)
        return [step for step in self.steps if step in reached]

    def _untangle(self, branches: dict[Step, list[Step]]) -> None:
        """Each loop has another in its branch, so none is the inner one. The one that keeps most feeders is freed."""
        choices = [
            (loop, other, [feed for feed in other.feeds if feed.step not in body and feed != Feed(loop, AGAIN)])
            for loop, body in branches.items()
            for other in branches
            if other in body
        ]
        loop, other, kept = max(choices, key=lambda choice: len(choice[2]))
        other.inputs = {0: kept}
        self._say(other, f"Its cycle overlaps that of '{loop.name}', so the links to it from there were left out.")
        self._give_starts()

    def _enclose(self, loop: Step, body: list[Step], network: networkx.DiGraph) -> None:
        inside, count = set(body), loop.settings.setdefault("count", 1)

        def is_inner(feed: Feed) -> bool:
            return feed.step in inside or feed == Feed(loop, AGAIN)

        loop.result = [feed for feed in loop.feeds if is_inner(feed)]
        outer = [feed for feed in loop.feeds if not is_inner(feed)]
        later = _reach(network, [loop], lambda step: step is loop or step.kind != "Loop" or step.body is not None)
        entries = {
            (step, slot): [feed for feed in feeds if not is_inner(feed)]
            for step in body
            for slot, feeds in step.inputs.items()
            # A join's other input, if it comes before the loop, serves every pass.
            if not all(map(is_inner, feeds)) and (step.kind != "MultiInput" or any(f.step in later for f in feeds))
        }
        heads = {(step, slot) for step in body for slot, feeds in step.inputs.items() if Feed(loop, AGAIN) in feeds}
        if entries.keys() == heads and len(set(map(frozenset, entries.values()))) == 1 and loop.result and not outer:
            # The message passed through the body once before it first reached the Loop node.
            outer, count = next(iter(entries.values())), None if count is None else count + 1
        elif entries:
            outer += self._first_pass(loop, body, [step for step, _ in entries])
        for (step, slot), feeds in entries.items():
            step.inputs[slot] = [feed for feed in step.inputs[slot] if feed not in feeds]
        if not loop.result and count != 0:
            self._say(loop, f"Nothing led back to it, so its count ({count or 'endless'}) gives way to one pass.")
            count = 1
        loop.inputs, loop.body, loop.settings["count"] = {0: outer}, body, count
        self.steps = [step for step in self.steps if step not in inside]
        if loop.depth > DEEPEST_LOOP:
            raise UsageError(f"Its loops are nested more than {DEEPEST_LOOP} deep.")

    def _first_pass(self, loop: Step, body: list[Step], entered: list[Step]) -> list[Feed]:
        """A message that came in midway went through the rest of the body first. Gives what then reaches the loop."""
        reached = _reach(_network(body), entered, lambda step: True)
        copies = {step: _copy(step) for step in body if step in reached}
        for step, copy in copies.items():
            copy.name, copy.old = f"{step.name} first", None
            copy.remarks = [f"'{step.name}' for a message that enters '{loop.name}' midway."]
            for feeds in _all_inputs(copy):
                feeds[:] = [f for f in feeds if f != Feed(loop, AGAIN) and (f.step in copies or f.step not in body)]
        _redirect(copies.values(), copies)
        self.steps += copies.values()
        self._say(loop, f"Messages enter its cycle midway, so these stand twice: {', '.join(s.name for s in copies)}.")
        return [Feed(copies[feed.step], feed.port) for feed in loop.result if feed.step in copies]

    def _ordered(self, steps: list[Step], origins: dict[Step, frozenset[Step]], *, inner: bool = False) -> list[Step]:
        """Feeders first, and one feed a slot. `origins` gets the triggers that each step hangs on."""
        self._cut_cycles(steps)
        place = {step: number for number, step in enumerate(steps)}
        ordered: list[Step] = []
        for step in networkx.lexicographical_topological_sort(_network(steps), key=place.__getitem__):
            step.inputs = {slot: feeds for slot, feeds in sorted(step.inputs.items()) if feeds}
            behind = {slot: _origins(feeds, origins) for slot, feeds in step.inputs.items()}
            origins[step] = frozenset([step] if step.is_trigger else ()).union(*behind.values())
            if step.kind == "MultiInput" and len(set(behind.values())) > 1 and not inner:
                step.settings["across_runs"] = True
            if step.kind == "Agent" and (inner or any(o.kind in ("Clock", "TimerTrigger") for o in origins[step])):
                step.settings["history"] = DEFAULT_HISTORY  # which is off by default in these places
            for slot, feeds in step.inputs.items():
                ordered += self._join(step, feeds, f"{step.name} input{slot or ''}", origins)
            if step.body is not None:
                step.body = self._ordered(step.body, origins, inner=True)
                step.body += self._join(step, step.result, f"{step.name} result", origins)
            ordered.append(step)
        return ordered

    def _join(self, step: Step, feeds: list[Feed], name: str, origins: dict[Step, frozenset[Step]]) -> Iterator[Step]:
        if len(feeds) > 1:
            if sum(len(_origins([feed], origins)) for feed in feeds) > len(_origins(feeds, origins)):
                self._say(step, "It ran once for each of several feeders. Now it runs once, on their joined messages.")
            join = Step(name, "MultiInput", {"separator": "\n\n"}, {n: [feed] for n, feed in enumerate(feeds)})
            feeds[:] = [Feed(join)]
            yield join

    def _cut_cycles(self, steps: list[Step]) -> None:
        while not networkx.is_directed_acyclic_graph(network := _network(steps)):
            starts = [step for step in steps if step.is_trigger or any(f.step not in network for f in step.feeds)]
            cycle = networkx.find_cycle(network, starts + steps)
            if not (links := [(s, t) for s, t in cycle if any(feed.step is s for feed in t.feeds)]):
                raise UsageError("Its loops feed each other's bodies.")
            source, target = links[-1]
            target.inputs = {slot: [f for f in feeds if f.step is not source] for slot, feeds in target.inputs.items()}
            self._say(target, f"The link from '{source.name}' closed a cycle that no Loop node ends. It was left out.")


def _origins(feeds: list[Feed], origins: dict[Step, frozenset[Step]]) -> frozenset[Step]:
    return frozenset().union(*(origins.get(feed.step, ()) for feed in feeds))


def _network(steps: list[Step]) -> networkx.DiGraph:
    network = networkx.DiGraph()
    network.add_nodes_from(steps)
    network.add_edges_from([(feed.step, step) for step in steps for feed in step.needs if feed.step in network])
    return network


def _reach(network: networkx.DiGraph, first: list[Step], is_open: Callable[[Step], bool]) -> set[Step]:
    reached: set[Step] = set()
    waiting = list(first)
    while waiting:
        if (step := waiting.pop()) not in reached and is_open(step):
            reached.add(step)
            waiting += network.successors(step)
    return reached


def _all_inputs(step: Step) -> Iterator[list[Feed]]:
    """Its own, and those of the steps in its body."""
    yield from step.inputs.values()
    for inner in step.body or ():
        yield from _all_inputs(inner)


def _copy(step: Step) -> Step:
    inputs = {slot: list(feeds) for slot, feeds in step.inputs.items()}
    copy = replace(step, settings=dict(step.settings), inputs=inputs, result=list(step.result), old=None, body=None)
    if step.body is not None:
        inner = {each: _copy(each) for each in step.body}
        copy.body = list(inner.values())
        copy.result = [Feed((inner | {step: copy})[feed.step], feed.port) for feed in step.result]
        _redirect(copy.body, inner | {step: copy})
    return copy


def _redirect(steps: Iterable[Step], to: dict[Step, Step]) -> None:
    for step in steps:
        for feeds in step.inputs.values():
            feeds[:] = [Feed(to.get(feed.step, feed.step), feed.port) for feed in feeds]
        _redirect(step.body or (), to)
