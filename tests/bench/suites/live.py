"""The live notebook in Chromium: opening, streaming, and the work that a run causes."""

from tests.bench.harness import Probe, Row

PACKAGES = ("marimo", "playwright")


def rows(quick):
    def probe(name, *args, **options):
        return Probe(f"tests.bench.pages:{name}", args, **options)

    size = 20 if quick else 100
    work = probe("work_of_a_run", size, once=True)
    return [
        Row("A token, from the model to the page", "ms", "ms", probe("token_delay", once=True), limit=100),
        *(
            Row(
                f"Open 100 nodes, {name}",
                "s",
                "open_s",
                probe("opening", mode, True),
                {"100 plain cells": probe("opening", mode, False)},
                target=1 / 1.5,
            )
            for mode, name in (("edit", "editor"), ("run", "app"))
        ),
        Row(f"A chain of {size} cells that read and make a node", "executions a cell", "cells", work, limit=4),
        Row(f"{2 * size} nodes, half of them side by side", "threads added", "threads", work, limit=10),
        Row("A reply of 100,000 tokens", "longest pause, ms", "ms", probe("long_reply", 100_000, once=True), limit=200),
    ]
