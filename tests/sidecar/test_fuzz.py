import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.notebooks import write_graph
from tests.sidecar.server import serving

# Generated input must reach no other host and run no code: no remote, provider or graph source is ever saved.
LEFT_OUT = {"POST /api/remotes", "POST /api/system/restart", "POST /api/settings/{id}", "GET /api/events"}
LEFT_OUT |= {"GET /api/graphs/{graph}/events", "POST /api/login"}  # endless, and would lock the token out
LEFT_OUT |= {"GET /api/graphs/{graph}/versions"}
# Of any other subject, such as providers, only GETs are sent.
CHANGES_ONLY_THE_PARK = {"graphs", "runs", "requests", "cards", "nodes", "editing", "files", "apps", "mobile", "login"}
CHANGES_ONLY_THE_PARK |= {"webhooks", "remotes"}
REAL = {"graph": "flow", "graph_id": "flow", "node": "a", "from_id": "a", "pc": "local"}


def test_no_request_is_a_server_error(park):
    write_graph("a = Trigger('x')", "b = Echo(a)")
    with serving(park) as server:
        schema = schemathesis.openapi.from_dict(server.get("/openapi.json"))
        operations = [result.ok() for result in schema.get_all_operations()]
        assert {operation.label for operation in operations} >= LEFT_OUT
        failures = []
        for operation in sorted(operations, key=lambda one: one.method.upper() == "DELETE"):
            is_safe = operation.method.upper() == "GET" or set(operation.tags or "?") <= CHANGES_ONLY_THE_PARK
            if is_safe and operation.label not in LEFT_OUT:
                failures += _failures_of(server, operation, GenerationMode.POSITIVE)
                if operation.body:
                    failures += _failures_of(server, operation, GenerationMode.NEGATIVE)
        assert not failures


def _failures_of(server, operation, mode):
    failures = []

    @settings(
        max_examples=4,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(mode))
    def send(case):
        body = case.body if isinstance(case.body, dict) else {}
        body.update({"source": None, "empty": True} if operation.label == "POST /api/graphs" else {})
        body.pop("wait", None)
        for real in ({}, REAL):
            for values in (case.path_parameters or {}, case.query or {}, body):
                values.update({key: real[key] for key in real.keys() & values.keys()})
            response = case.call(base_url=server.url, headers={"authorization": f"Bearer {server.token}"})
            if response.status_code >= 500:
                failures.append((operation.label, case.path_parameters, case.query, case.body))

    send()
    return failures[:1]
