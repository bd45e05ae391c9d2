from tests.bench import report
from tests.bench.harness import measure
from tests.bench.suites import engine


def test_the_smallest_case_runs_on_every_side_and_replaces_its_table(tmp_path):
    results = measure([row for row in engine.rows(quick=True) if row.case.startswith("Chain of 10,")], rounds=1)
    assert [result["error"] for result in results] == [None, None]

    page = tmp_path / "benchmark.md"
    page.write_text("Method\n")
    report.write(page, "engine", "old figures")
    report.write(page, "engine", report.table(results))
    text = page.read_text()
    assert text.startswith("Method\n") and "old figures" not in text
    assert "| Chain of 10, script |" in text and "| Chain of 10, notebook |" in text
