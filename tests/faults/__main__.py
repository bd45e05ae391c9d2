"""The long campaign: `python -m tests.faults [PART ...] [--seed N] [--scale X]`."""

import argparse
import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PARTS = {file.stem.removeprefix("test_"): [str(file)] for file in sorted(HERE.glob("test_*.py"))}
# These have fuzz tests of their own, which take their size and seed from the environment.
PARTS["files"] = [
    f"{HERE.parent}/packs/test_damage.py::test_a_damaged_archive_reads_as_the_sound_one_or_is_refused",
    f"{HERE.parent}/packs/test_damage.py::test_any_manifest_is_installed_whole_or_refused",
    f"{HERE.parent}/importing/test_import.py::test_a_damaged_workspace_is_imported_or_refused_whole",
    f"{HERE.parent}/importing/test_import.py::test_any_wiring_gives_a_graph_that_runs",
]


class Report:
    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("figures")
        for report in terminalreporter.getreports("passed"):
            for _, figures in report.user_properties:
                counts = ", ".join(f"{name.replace('_', ' ')}: {value:,}" for name, value in figures.items())
                terminalreporter.write_line(f"{report.head_line} ({report.duration:.0f} s): {counts}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description="Run the long fault campaign.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of kills, inputs and seconds")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part named {min(unknown)}. Choose from: {', '.join(PARTS)}.")
    os.environ.update(FAULTS_LONG=str(options.scale), FAULTS_SEED=str(options.seed))
    os.environ.update(FUZZ_ROUNDS=str(max(round(1000 * options.scale), 40)), FUZZ_SEED=str(options.seed))
    tests = [test for part in options.parts or PARTS for test in PARTS[part]]
    return pytest.main([*tests, "-q", "--timeout=0", "--tb=short", "-p", "no:cacheprovider"], [Report()])


if __name__ == "__main__":
    sys.exit(main())
