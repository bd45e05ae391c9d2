"""What came of an eval, as figures and as a spreadsheet."""

from __future__ import annotations

import csv
import io
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from agentpark.core.files import write_atomically
from agentpark.core.usage import Usage


@dataclass
class Result:
    case: str
    input: str
    status: str = "not run"  # else passed, failed, error or waiting
    run: str = ""
    answer: str = ""
    reason: str = ""
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    judging: Usage = field(default_factory=Usage)


@dataclass
class Score:
    """One version of a graph, over all cases."""

    graph: str
    results: list[Result]

    def to_json(self) -> dict[str, Any]:
        results = self.results
        passed = sum(result.status == "passed" for result in results)
        times = [result.seconds for result in results if result.status in ("passed", "failed")]
        return {
            "graph": self.graph,
            "total": len(results),
            "passed": passed,
            "unfinished": sum(result.status in ("not run", "waiting") for result in results),
            "pass_rate": passed / len(results),
            "usage": sum((result.usage for result in results), Usage()).to_json(),
            "judging": sum((result.judging for result in results), Usage()).to_json(),
            "median_seconds": statistics.median(times) if times else None,
            "cases": [asdict(result) for result in results],
        }


def changes(new: Score, old: Score) -> dict[str, list[str]]:
    """The cases that only the new version passes, and those that only the old one does."""
    pairs, wrong = list(zip(new.results, old.results, strict=True)), ("failed", "error")
    return {
        "fixed": [now.case for now, was in pairs if now.status == "passed" and was.status in wrong],
        "broken": [now.case for now, was in pairs if was.status == "passed" and now.status in wrong],
    }


def export_csv(scores: list[Score], file: Path) -> None:
    sheet = io.StringIO()
    writer = csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["graph", "id", "status", "input", "answer", "reason", "run", "seconds", "tokens", "cost"])
    for score in scores:
        for r in score.results:
            texts = map(_as_text, (score.graph, r.case, r.status, r.input, r.answer, r.reason, r.run))
            writer.writerow([*texts, round(r.seconds, 3), r.usage.total_tokens, r.usage.cost])
    write_atomically(file, sheet.getvalue().encode("utf-8-sig", "replace"))


def _as_text(cell: str) -> str:
    """A spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell
