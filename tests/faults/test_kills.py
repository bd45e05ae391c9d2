"""`kill -9` at random points of random graphs."""

import itertools
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from agentpark import open_run
from agentpark.store import Store
from tests.faults import campaign
from tests.faults.campaign import (
    chance_for,
    either,
    expect_no_process,
    expect_sound_store,
    forked,
    size,
    wait_for_a_random_point,
)
from tests.faults.client import Client
from tests.faults.graphs import RandomGraph, Witness
from tests.sidecar.server import serving

pytestmark = pytest.mark.usefixtures("model")


@pytest.mark.parametrize("driver", ["command", "script"])
def test_kills_of_a_process(park, driver, figures):
    store, wanted = Store.of(park), size(6, 475)
    for number in itertools.count():
        if figures["kills"] >= wanted:
            break
        chance, id, witness = chance_for(driver, number), f"r{number}", Witness(store)
        graph = RandomGraph(f"g{number}", chance, either(3, 6))
        graph.write()
        (park.root / "marks").write_text("")
        while not ((record := store.runs.find(id)) and record.ended):
            call = (campaign.script, graph.script(id)) if driver == "script" else witness.next_command(graph, id)
            with forked(*call) as process:

                def goes_on(process=process, id=id, store=store, witness=witness):
                    if driver == "script" and store.runs.find(id):  # a script stays while it waits
                        for request in (run := open_run(id)).requests:
                            run.answer_request(request, witness.reply_to(request))
                    return process.is_alive()

                wait_for_a_random_point(park, chance, goes_on)
                while figures["kills"] >= wanted and goes_on():
                    process.join(0.02)
            assert process.exitcode in (-9, 0, 3), campaign.output()
            figures["kills"] += process.exitcode == -9
            expect_no_process(park)
            assert store.runs.find(id) or not record, "the run is lost"
            witness.look(id)
        figures.update(witness.check({id: graph}))
        expect_sound_store(park)


def test_kills_of_the_sidecar_and_its_workers(park, figures):
    chance, client = chance_for("sidecar"), Client(park)
    for number in range(size(1, 25)):
        graph = RandomGraph(f"g{number}", chance, either(3, 4))
        graph.write()
        with serving(park) as served:
            for victim in ("worker", "sidecar"):
                while len(client.open) < 2 or chance.random() < 0.3:
                    client.submit(served, graph)
                killed = False
                while not killed:
                    if not client.attend(served):
                        client.submit(served, graph)
                    wait_for_a_random_point(park, chance, lambda served=served: client.attend(served))
                    killed = _kill_a_worker(client) if victim == "worker" else not served.process.kill()
                figures.update({"kills": 1, f"kills of a {victim}": 1})
                for id in client.open:
                    client.witness.look(id)
            served.process.wait()
        expect_no_process(park)
    with serving(park) as served:
        client.finish(served)
    figures.update(client.witness.check(client.graphs) + Counter(resumed_after_three_crashes=client.resumed))
    expect_no_process(park)
    expect_sound_store(park)


def _kill_a_worker(client):
    for id in sorted(client.open):
        if owner := client.store.runs.get(id).owner:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(int(owner.partition("-")[0])).kill()
                return True
    return False
