"""Results as Markdown."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil

HEADINGS = ("Case", "Unit", "AgentPark", "Peer", "Peer's figure", "Ratio", "Target", "Goal")


def table(results):
    lines = [HEADINGS, ("---", "---", "--:", "---", "--:", "--:", "---", "---"), *map(_cells, results)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(result):
    if result["error"]:
        return result["case"], result["unit"], "**failed**", "", "", "", "", ""
    target = result["target"] and f"{result['target']:.3g}x"
    if result["limit"] is not None:
        target = f"at {'least' if result['higher_is_better'] else 'most'} {result['limit']:g}"
    return (
        result["case"],
        result["unit"],
        _number(result["ours"]),
        result["peer_name"] or "",
        _number(result["peer"]),
        f"{_number(result['ratio'])}x" if result["ratio"] else "",
        f"{target}: {'met' if result['met'] else '**missed**'}" if target else "",
        f"{result['goal']:g}x: {'met' if result['goal_met'] else 'missed'}" if result["goal"] else "",
    )


def _number(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def setting(packages):
    """The hardware and the versions."""
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    processor = model[1] if model else platform.processor() or platform.machine()
    versions = ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in packages)])
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; {versions}."


def write(page, suite, text):
    """Replace what stands between the suite's markers. A suite without any gets a section at the end."""
    start, end = f"<!-- bench:{suite} -->", f"<!-- /bench:{suite} -->"
    content = page.read_text(encoding="utf-8")
    if start not in content:
        content += f"\n## The {suite} suite\n\n{start}\n{end}\n"
    before, rest = content.split(start)
    _, after = rest.split(end)
    page.write_text(f"{before}{start}\n{text}\n{end}{after}", encoding="utf-8", newline="\n")
