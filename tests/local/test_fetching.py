"""Bad models, and fetching from a loopback stand-in for Hugging Face."""

import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import gguf
import numpy as np
import psutil
import pytest

from agentpark.core.errors import ProviderError
from agentpark.providers.local import local_server, stop_local_servers
from agentpark.providers.local.convert import convert


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    state = SimpleNamespace(files={}, sent=[], halfway=threading.Event(), go=threading.Event(), cache=tmp_path / "c")
    state.go.set()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = state.files.get(self.path.removeprefix("/owner/repo/resolve/main/"))
            self.send_response(404 if body is None else 200)
            for name, value in {"ETag": "a" * 40, "X-Repo-Commit": "b" * 40, "Content-Length": len(body or "")}.items():
                self.send_header(name, value)
            self.end_headers()
            return body

        def do_GET(self):
            if body := self.do_HEAD():
                state.sent.append(self.path)
                self.wfile.write(body[:4])
                state.halfway.set()
                state.go.wait()
                self.wfile.write(body[4:])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("AGENTPARK_CACHE", str(state.cache))
    yield state
    state.go.set()
    stop_local_servers()
    server.shutdown()
    server.server_close()


def start(model, root):
    return asyncio.run(local_server(model, root, lambda notice: None))


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        ("missing.gguf", None, "no model file"),
        ("models/missing.gguf", None, "no model file"),
        ("page.gguf", b"<html>", "not a GGUF"),
        ("cut.gguf", b"GGUF\x03\x00\x00\x00", "(?s)did not start.*failed to"),
        ("owner/unknown", None, "does not offer owner/unknown"),
    ],
)
def test_a_bad_model_names_its_fault(park, model, content, message):
    if content:
        (park.root / model).write_bytes(content)
    with pytest.raises(ProviderError, match=message):
        start(model, park.root)


def test_another_architecture_is_refused_before_its_weights(park, hub):
    hub.files = {"config.json": b'{"model_type": "gpt2"}', "tokenizer.json": b'{"model": {}}'}
    with pytest.raises(ProviderError, match="cannot be converted"):
        start("owner/repo", park.root)


def test_a_missing_extra_names_the_install_command(park, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ProviderError, match=r"pip install 'agentpark\[local\]'"):
        start(None, park.root)


def test_cancelling_a_download_leaves_no_process_and_no_file(park, hub):
    hub.files = {"m.gguf": b"GGUF and the rest"}
    hub.go.clear()
    before = set(psutil.Process().children())

    async def cancel_halfway():
        task = asyncio.create_task(local_server("owner/repo/m.gguf", park.root, lambda notice: None))
        assert await asyncio.to_thread(hub.halfway.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_halfway())
    assert set(psutil.Process().children()) <= before
    assert {path.suffix for path in hub.cache.rglob("*") if path.is_file()} <= {".lock"}


def test_two_processes_download_once(hub):
    hub.files = {"m.gguf": b"GGUF and the rest"}
    hub.go.clear()
    program = (
        "import asyncio, pathlib; from agentpark.providers.local import local_server\n"
        "asyncio.run(local_server('owner/repo/m.gguf', pathlib.Path(), print))"
    )
    command = [sys.executable, "-u", "-c", program]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(2)]
    first_words = sorted(process.stdout.readline().split()[0] for process in both)
    hub.go.set()
    for process in both:
        process.communicate()
    assert first_words == [b"Fetching", b"Waiting"] and len(hub.sent) == 1
    assert next(hub.cache.rglob("m.gguf")).read_bytes() == hub.files["m.gguf"]


def test_llama_weights_are_quantized_and_rotary_rows_paired(tmp_path):
    values = np.random.default_rng(0).normal(size=(32, 32)).astype("<f2")
    entry = {"dtype": "F16", "shape": [32, 32], "data_offsets": [0, values.nbytes]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    weights, out = tmp_path / "model.safetensors", tmp_path / "out.gguf"
    weights.write_bytes(len(header).to_bytes(8, "little") + header + values.tobytes())
    config = {"model_type": "llama", "num_hidden_layers": 1, "max_position_embeddings": 64, "hidden_size": 32}
    config |= {"intermediate_size": 32, "num_attention_heads": 8, "rms_norm_eps": 1e-5, "vocab_size": 2}
    config |= {"bos_token_id": 0, "eos_token_id": 1}
    tokenizer = {"model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}, "added_tokens": []}

    convert(config, tokenizer, "<|im_start|>", [weights], out, lambda done, total: None)

    model = gguf.GGUFReader(out)
    (tensor,) = model.tensors
    paired = [4 * head + row for head in range(8) for row in (0, 2, 1, 3)]
    assert np.allclose(gguf.dequantize(tensor.data, tensor.tensor_type), values[paired], atol=0.02)
    assert "<tool_call>" in model.fields["tokenizer.chat_template"].contents()
