import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agentpark import Echo, Run
from agentpark.core.errors import UsageError
from agentpark.service import spans, telemetry
from agentpark.service.host import Host
from agentpark.store import Store

KEY = "sk-collector-0123456789"


class Collector(BaseHTTPRequestHandler):
    """OTLP over HTTP, behind a key."""

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        sent = (self.path, self.headers["content-type"], self.headers["authorization"])
        is_taken = server.is_up and sent == ("/v1/traces", "application/x-protobuf", f"Bearer {KEY}")
        server.bodies.append(body)
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans if is_taken else ():
            server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.send_response(200 if is_taken else 400)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(park):
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.spans, server.bodies, server.is_up = [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.settings = f'[telemetry]\nendpoint = "{server.url}"\nheaders_env = "TRACE_HEADERS"\n'
        (park.root / ".env").write_text(f"TRACE_HEADERS='authorization=Bearer {KEY}'\nSITE_TOKEN=hunter2hunter2\n")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def facts(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def test_a_run_is_one_trace_without_content_or_secrets(park, digest, collector, monkeypatch):
    monkeypatch.setattr(spans, "BATCH", 4)
    (park.root / "offline").touch()
    run = digest.run("Tromsø hunter2hunter2", id="for hunter2hunter2").answer("approve").wait()
    with pytest.raises(UsageError, match="Export is off"):
        telemetry.send_trace(park, run.id)
    (park.root / "agentpark.toml").write_text(collector.settings)
    trace = telemetry.send_trace(park, run.id)

    by_path = {facts(span).get("agentpark.step.path", ""): span for span in collector.spans}
    assert len(collector.spans) == len(by_path) == 15 and len(collector.bodies) > 1
    assert {span.trace_id.hex() for span in collector.spans} == {trace}
    for inner, outer in [("draft", ""), ("draft/forecast", "draft"), ("titles/1/Agent", "titles")]:
        assert by_path[inner].parent_span_id == by_path[outer].span_id
    assert by_path["draft"].start_time_unix_nano == int(run["draft"].record.started * 1e9)
    turn = facts(by_path["draft/turn"])
    assert (turn["gen_ai.usage.input_tokens"], turn["agentpark.cost_usd"]) == (1000, pytest.approx(0.015))
    assert "agentpark.cost_usd" not in facts(by_path["titles/0/Agent/turn"]) | facts(by_path[""])
    assert (by_path["posted"].status.code, facts(by_path["posted"])["error.type"]) == (2, "OSError")
    for private in ("hunter2", "Tromsø", "short brief", "site is offline", KEY):
        assert private.encode() not in b"".join(collector.bodies)


def test_the_host_sends_only_what_ends_while_it_is_on_and_outlasts_a_failing_collector(park, collector, monkeypatch):
    monkeypatch.setattr(telemetry, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(telemetry, "LONGEST_PAUSE", 0.02)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)  # meant for another program
    traces, settings = Store.of(park).traces, park.root / "agentpark.toml"

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)

    async def run(name):
        async with Run(name):
            Echo("x")

    def sent():
        return [span.name for span in collector.spans if not span.parent_span_id]

    async def play():
        async with Host(park):
            await run("while off")
            settings.write_text(collector.settings)
            await until(traces.floor)
            collector.is_up = False
            await run("refused at first")
            await until(lambda: collector.bodies)
            collector.is_up = True
            await until(lambda: sent() and not traces.due(traces.floor(), 1))
        await run("while down")
        async with Host(park):
            await until(lambda: len(sent()) > 1)
            settings.unlink()
            await until(lambda: traces.floor() is None)

    asyncio.run(play())
    assert sent() == ["run refused at first", "run while down"]
