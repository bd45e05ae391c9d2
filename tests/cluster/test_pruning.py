from agentpark import Append, Run, open_run
from agentpark.service.care import prune
from agentpark.store import Store


def test_a_shared_store_is_pruned(on_postgres, park, monkeypatch):
    monkeypatch.setattr(prune, "GRACE_SECONDS", 0)
    for id in ("old", "last"):
        with Run("script", id=id):
            Append(id * 100_000, text="!" * 200)
    Store.of(park)._database.change("UPDATE runs SET ended = 1")
    gone = prune.prune(park, days=30, keep=0)
    assert gone.runs == ["old"] and gone.bytes > 600_000
    assert open_run("last")["Append"].text == "last" * 100_000 + "!" * 200
    assert prune.prune(park, days=30, keep=0, dry_run=True).bytes == 0
