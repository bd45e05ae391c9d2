"""Places the boxes of a graph in layers from left to right, with few crossings."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import networkx as nx

Point = tuple[float, float]
MARGIN, GAP_X, GAP_Y = 16, 64, 22
_SWEEPS = 6
_MOST_BENDS = 5000  # beyond this, the longest wires run straight, behind the boxes


@dataclass
class Layout:
    places: dict[Hashable, Point]  # top left corners
    bends: dict[tuple[str, str], list[Point]]  # for wires that pass layers
    width: float
    height: float


def lay_out(sizes: dict[str, Point], wires: list[tuple[str, str]]) -> Layout:
    graph = nx.DiGraph()
    graph.add_nodes_from(sizes)
    graph.add_edges_from(wires)
    layer_of = _layer_numbers(graph)
    lanes = _reserve_lanes(graph, layer_of)
    layers: list[list[Hashable]] = [[] for _ in range(max(layer_of.values(), default=-1) + 1)]
    for box in nx.dfs_preorder_nodes(nx.Graph(graph)):  # a start in which trees do not cross
        layers[layer_of[box]].append(box)
    size: dict[Hashable, Point] = defaultdict(lambda: (0, 0), sizes.items())
    places: dict[Hashable, Point] = {}
    x: float = MARGIN
    widths = []
    for layer in _untangled(graph, layers):
        places |= {box: (x, y) for box, y in zip(layer, _tops(graph, layer, size, places), strict=True)}
        widths.append(max((size[box][0] for box in layer), default=0))
        x += widths[-1] + GAP_X
    top = min((y for _, y in places.values()), default=0) - MARGIN
    places = {box: (x, round(y - top)) for box, (x, y) in places.items()}
    bends = {
        wire: [(places[stop][0] + shift, places[stop][1]) for stop in lane for shift in (0, widths[layer_of[stop]])]
        for wire, lane in lanes.items()
    }
    bottom = max((y + size[box][1] for box, (_, y) in places.items()), default=0)
    return Layout(places, bends, max(x - GAP_X, 0) + MARGIN, bottom + MARGIN)


def _layer_numbers(graph: nx.DiGraph) -> dict[Hashable, int]:
    layer_of = {box: n for n, generation in enumerate(nx.topological_generations(graph)) for box in generation}
    for box in graph:  # a box that nothing feeds stands just before its first reader
        if not graph.pred[box] and graph.succ[box]:
            layer_of[box] = min(layer_of[reader] for reader in graph.succ[box]) - 1
    return layer_of


def _reserve_lanes(graph: nx.DiGraph, layer_of: dict[Hashable, int]) -> dict[tuple[str, str], list[Hashable]]:
    """Give a long wire a place of its own in each layer that it passes."""
    lanes: dict[tuple[str, str], list[Hashable]] = {}
    left = _MOST_BENDS
    for source, target in sorted(graph.edges, key=lambda wire: layer_of[wire[1]] - layer_of[wire[0]]):
        if passed := range(layer_of[source] + 1, layer_of[target]):
            graph.remove_edge(source, target)
            if (left := left - len(passed)) >= 0:
                lane = lanes[source, target] = [(source, target, layer) for layer in passed]
                layer_of.update(zip(lane, passed, strict=True))
                nx.add_path(graph, [source, *lane, target])
    return lanes


def _untangled(graph: nx.DiGraph, layers: list[list[Hashable]]) -> list[list[Hashable]]:
    """Sort each layer by its neighbours' mean place, to and fro, and keep the best order seen."""
    place = {box: n for layer in layers for n, box in enumerate(layer)}
    feeders, readers = ({box: list(side[box]) for box in graph} for side in (graph.pred, graph.succ))
    best, fewest = [list(layer) for layer in layers], _crossings(layers, readers, place)
    for sweep in range(_SWEEPS):
        if not fewest:
            break
        near = readers if sweep % 2 else feeders
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(key=lambda box: fmean([place[other] for other in near[box] or [box]]))
            place.update((box, n) for n, box in enumerate(layer))
        if (count := _crossings(layers, readers, place)) < fewest:
            best, fewest = [list(layer) for layer in layers], count
    return best


def _crossings(
    layers: list[list[Hashable]], readers: dict[Hashable, list[Hashable]], place: dict[Hashable, int]
) -> int:
    count = 0
    for layer, _ in pairwise(layers):
        seen: list[int] = []
        for end in (end for box in layer for end in sorted(place[reader] for reader in readers[box])):
            count += len(seen) - bisect_right(seen, end)
            insort(seen, end)
    return count


def _tops(
    graph: nx.DiGraph, layer: list[Hashable], size: dict[Hashable, Point], places: dict[Hashable, Point]
) -> list[float]:
    """Each box as level with what feeds it as the boxes above it allow."""
    tops, misses, floor = [], [], None
    for box in layer:
        feeders = [places[feeder][1] for feeder in graph.pred[box]]
        wanted: float = fmean(feeders) if feeders else floor or 0
        tops.append(wanted if floor is None else max(wanted, floor))
        misses += [tops[-1] - wanted] if feeders else []
        floor = tops[-1] + size[box][1] + GAP_Y
    shift = fmean(misses or [0])
    return [top - shift for top in tops]
