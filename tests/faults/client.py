import time

from agentpark.store import Store
from tests.faults.campaign import PATIENCE
from tests.faults.graphs import Witness


class Client:
    """Keeps a sidecar supplied with runs and answers. What got a 200 must never be lost."""

    def __init__(self, park):
        self.store = Store.of(park)
        self.witness = Witness(self.store)
        self.graphs, self.open, self.answered = {}, set(), set()
        self.resumed = 0

    def submit(self, served, graph):
        id = f"r{len(self.graphs)}"
        served.post(f"/api/graphs/{graph.name}/runs", {"input": f"@{id}", "trace_id": id})
        self.expect(id, graph)

    def expect(self, id, graph):
        self.graphs[id] = graph
        self.open.add(id)

    def attend(self, served):
        """Whether any run is still open."""
        for request in self.store.requests.pending():
            assert request.id not in self.answered, "an answer is lost"
            served.post(f"/api/requests/{request.id}/answer", {"reply": self.witness.reply_to(request)})
            self.answered.add(request.id)
        for record in map(self.store.runs.get, sorted(self.open)):
            if record.status == "failed" and "Its worker ended 3 times" in record.error.message:
                served.post(f"/api/runs/{record.id}/resume")
                self.resumed += 1
            elif record.ended:
                self.open.remove(record.id)
        return bool(self.open)

    def finish(self, served):
        deadline = time.monotonic() + PATIENCE
        while self.attend(served):
            assert time.monotonic() < deadline, [self.store.runs.get(id) for id in self.open]
            time.sleep(0.05)
