"""Run AgentPark beside its peers, and print the figures."""

import argparse
import json
import pkgutil
from importlib import import_module
from pathlib import Path

from tests.bench import report, suites
from tests.bench.harness import measure

PAGE = Path(__file__).parents[2] / "docs" / "benchmark.md"


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__) if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(known)}; all by default")
    parser.add_argument("--quick", action="store_true", help="one round, at smaller sizes")
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    parser.add_argument("--write", action="store_true", help="replace each suite's table in docs/benchmark.md")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the rows whose case holds this text")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"There is no suite {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    if options.write and (options.quick or options.only):
        parser.error("--write records whole suites at full size. Leave out --quick and --only.")

    everything, failed = {}, False
    for name in options.suites or known:
        suite = import_module(f"{suites.__name__}.{name}")
        rows = [row for row in suite.rows(options.quick) if options.only.lower() in row.case.lower()]
        results = measure(rows, rounds=1 if options.quick else 3)
        setting = report.setting(getattr(suite, "PACKAGES", ()))
        table = f"{report.table(results)}\n\n{setting}"
        everything[name] = {"setting": setting, "rows": results}
        failed |= any(result["error"] for result in results)
        if not options.json:
            print(f"## {name}\n\n{table}\n", flush=True)
        if options.write and not any(result["error"] for result in results):
            report.write(PAGE, name, table)
    if options.json:
        print(json.dumps(everything, indent=2))
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
