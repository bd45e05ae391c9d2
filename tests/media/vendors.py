"""Loopback servers that speak each vendor's documented protocol, and refuse what it refuses."""

import base64
import email.policy
import io
import json
import math
import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

from PIL import Image

from tests.media.files import movie, picture

KEY = "loopback-media-key"
IMAGE, VIDEO, MODEL = picture(), movie(), b"glTF\x02\0\0\0\x0c\0\0\0"
HANG_UP = object()


@dataclass
class Request:
    method: str
    path: str
    headers: object
    content: bytes

    @property
    def json(self):
        assert self.headers["content-type"] == "application/json"
        return json.loads(self.content)

    @property
    def form(self):
        """Each field's values in order: text, or a file's name and bytes."""
        assert self.headers["content-type"].startswith("multipart/form-data")
        head, fields = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode(), defaultdict(list)
        for part in email.message_from_bytes(head + self.content, policy=email.policy.HTTP).iter_parts():
            name, content = part.get_filename(), part.get_payload(decode=True)
            field = part.get_param("name", header="content-disposition")
            fields[field].append((name, content) if name else content.decode())
        return dict(fields)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        content = self.rfile.read(length := int(self.headers.get("content-length", 0)))
        if len(content) < length:  # the client was stopped while it sent this
            self.close_connection = True
            return
        reply = self.server.reply_to(Request(self.command, self.path, self.headers, content))
        if reply is HANG_UP:
            self.close_connection = True
            return
        status, body, headers = (*reply, {})[:3]
        pieces = body if isinstance(body, list) else [body if isinstance(body, bytes) else json.dumps(body).encode()]
        self.close_connection = "Content-Length" in headers  # a body that is cut short
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": sum(map(len, pieces))} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.writelines(pieces)

    do_GET = do_POST = do_DELETE = _serve

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """`faults[word]` lists replies, or functions of the usual reply, for the next requests whose line has the word."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.complaints, self.faults = [], [], {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        assert not self.complaints, self.complaints

    def handle_error(self, request, address):
        pass  # a client that was stopped or killed

    def reply_to(self, request):
        self.requests.append(request)
        line = f"{request.method} {request.path}"
        fault = next((faults.pop(0) for word, faults in self.faults.items() if word in line and faults), None)
        if fault and not callable(fault):
            return fault
        try:
            reply = self.answer(request)
        except Exception as error:
            self.complaints.append(f"{line}: {error!r}")
            return 400, {"error": {"code": "InvalidParameter", "message": repr(error)}}
        return fault(reply) if fault else reply


class FileHost(Server):
    def __init__(self):
        super().__init__()
        self.files = {"a.png": IMAGE, "a.mp4": VIDEO, "a.glb": MODEL}
        self.uploads = {}

    def link(self, name):
        return f"{self.url}/{name}?Signature=abc"

    def answer(self, request):
        assert KEY not in f"{request.headers}{request.path}", "the key was sent to a file host"
        if request.method == "GET":
            return 200, self.files[request.path[1:].partition("?")[0]]
        form = request.form
        expected = {"OSSAccessKeyId": "id", "Signature": "signed", "policy": "rules", "success_action_status": "200"}
        expected |= {"x-oss-object-acl": "private", "x-oss-forbid-overwrite": "true"}
        assert all(form[name] == [value] for name, value in expected.items()) and list(form)[-1] == "file"
        (key,) = form["key"]
        assert key.startswith("folder/") and f"oss://{key}" not in self.uploads
        self.uploads[f"oss://{key}"] = form["file"][0][1]
        return 200, b""


class Vendor(Server):
    """Every task is in `state`: queued, running, done or failed. `paid` lists what was accepted."""

    type = root = model = ""

    def __init__(self, host):
        super().__init__()
        self.host, self.state, self.paid, self.cancelled = host, "done", [], set()

    def install(self, park, **settings):
        (park.root / ".env").write_text(f"MEDIA_KEY={KEY}\n")
        own = {"type": self.type, "base_url": self.url + self.root, "model": self.model, "api_key_env": "MEDIA_KEY"}
        settings = own | {"poll_interval": 0.01} | settings
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value]
        (park.providers / f"my_{self.type}.toml").write_text("".join(lines))
        return self

    def key_in(self, request):
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def answer(self, request):
        if (key := self.key_in(request)) != KEY:
            return 401, {"error": {"code": "InvalidApiKey", "message": f"{key} is wrong"}}
        assert request.path.startswith(f"{self.root}/")
        return self.route(f"{request.method} {request.path.removeprefix(self.root)}", request)

    def accept(self, body):
        self.paid.append(body)
        return f"task-{len(self.paid)}"

    def state_of(self, id):
        assert 0 < int(id.removeprefix("task-")) <= len(self.paid)
        return "cancelled" if id in self.cancelled else self.state

    def cancel(self, id):
        assert self.state_of(id) == "queued", "only a queued task can be cancelled"
        self.cancelled.add(id)
        return 200, {}

    def image_as(self, format):
        return {"url": self.host.link("a.png")} if format == "url" else {"b64_json": base64.b64encode(IMAGE).decode()}


def _only(fields, names):
    assert not set(fields) - set(names.split()), f"unknown fields in {list(fields)}"


def _among(fields, **choices):
    for name, allowed in choices.items():
        assert name not in fields or fields[name] in allowed, f"{name} is {fields[name]!r}"


def _check_image(content, mime):
    assert Image.MIME[Image.open(io.BytesIO(content)).format] == mime


def _check_image_url(url):
    if not url.startswith(("http", "asset://")):
        mime, encoded = re.fullmatch("data:(image/[a-z]+);base64,(.+)", url).groups()
        _check_image(base64.b64decode(encoded, validate=True), mime)


class Ark(Vendor):
    type, root, model = "doubao", "/api/v3", "doubao-seed-2-0-lite-260428"

    def route(self, line, request):
        if line == "POST /images/generations":
            return self._image(request.json)
        if line == "POST /contents/generations/tasks":
            return self._video(request.json)
        method, id = re.fullmatch(r"(GET|DELETE) /contents/generations/tasks/(.+)", line).groups()
        if method == "DELETE":
            return self.cancel(id)
        task = {"id": id, "status": self.state_of(id).replace("done", "succeeded"), "error": None}
        if task["status"] == "failed":
            task["error"] = {"code": "InternalServiceError", "message": "The render broke"}
        if task["status"] == "succeeded":
            task |= {"content": {"video_url": self.host.link("a.mp4")}, "seed": 7, "usage": {"completion_tokens": 900}}
            if self.paid[int(id[5:]) - 1].get("return_last_frame"):
                task["content"]["last_frame_url"] = self.host.link("a.png")
        return 200, task

    def _image(self, body):
        _only(body, "model prompt size response_format watermark image")
        assert "seedream-4-5" in body["model"] and body["prompt"]
        size, images = body.get("size", "2K"), body.get("image", [])
        assert size in ("2K", "4K") or 3686400 <= math.prod(map(int, size.split("x"))) <= 16777216
        for url in [images] if isinstance(images, str) else images:
            _check_image_url(url)
        self.accept(body)
        return 200, {"data": [self.image_as(body.get("response_format", "url")) | {"size": size}]}

    def _video(self, body):
        own = "tools" if "seedance-2-0" in body["model"] else "seed camera_fixed service_tier"
        common = "model content resolution ratio duration generate_audio watermark return_last_frame callback_url"
        _only(body, f"{common} execution_expires_after safety_identifier {own}")
        _among(body, duration=[-1, *range(4, 16)], resolution=["480p", "720p", "1080p", "4k"])
        _among(body, tools=[[{"type": "web_search"}]], execution_expires_after=range(3600, 259201))
        assert "seedance" in body["model"] and body["content"]
        media = [item for item in body["content"] if item["type"] != "text"]
        roles = {item["role"] for item in media}
        assert roles in ({"first_frame"}, {"first_frame", "last_frame"}) or all("reference" in role for role in roles)
        assert roles != {"reference_audio"}
        for item in media:
            url = item[item["type"]]["url"]
            if item["type"] == "image_url":
                _check_image_url(url)
            else:
                assert url.startswith("http") or (item["type"] == "audio_url" and url.startswith("data:audio/"))
        return 200, {"id": self.accept(body)}


class OpenAi(Vendor):
    type, root, model = "openai", "/v1", "gpt-image-1"

    def route(self, line, request):
        if line == "POST /images/edits":
            form = request.form
            images = form.pop("image[]", None) or form.pop("image")
            body = {name: value for name, (value,) in form.items()} | {"images": [image for _, image in images]}
        else:
            assert line == "POST /images/generations"
            body = request.json
        _only(body, "model prompt size images")
        _among(body, size=["1024x1024", "1536x1024", "1024x1536"])
        self.accept(body)
        return 200, {"data": [self.image_as("b64_json")], "usage": {"input_tokens": 5, "output_tokens": 200}}


class Gemini(Vendor):
    type, root, model = "gemini", "/v1beta", "gemini-3.8-flash"

    def key_in(self, request):
        return request.headers.get("x-goog-api-key")

    def route(self, line, request):
        assert re.fullmatch(r"POST /models/gemini-.*image:generateContent", line)
        body = request.json
        _only(body, "contents generationConfig")
        _only(body["generationConfig"].get("imageConfig", {}), "aspectRatio imageSize")
        assert body["generationConfig"]["responseModalities"] == ["TEXT", "IMAGE"]
        for part in body["contents"][0]["parts"][1:]:
            _check_image(base64.b64decode(part["inlineData"]["data"]), part["inlineData"]["mimeType"])
        self.accept(body)
        image = {"inlineData": {"mimeType": "image/png", "data": base64.urlsafe_b64encode(IMAGE).decode()}}
        parts = [image | {"thought": True}, {"text": "Here it is."}, image]
        return 200, {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}


class DashScope(Vendor):
    type, root, model = "dashscope", "/api/v1", "wan2.2-animate-mix"
    STATES = {"queued": "PENDING", "running": "RUNNING", "done": "SUCCEEDED", "cancelled": "CANCELED"}

    def route(self, line, request):
        if line == f"GET /uploads?action=getPolicy&model={self.model}":
            policy = {"policy": "rules", "signature": "signed", "upload_dir": "folder", "upload_host": self.host.url}
            policy |= {"oss_access_key_id": "id", "x_oss_object_acl": "private", "x_oss_forbid_overwrite": "true"}
            return 200, {"data": policy | {"max_file_size_mb": 100}}
        if line == "POST /services/aigc/image2video/video-synthesis":
            return self._create(request.json, request.headers)
        if cancelling := re.fullmatch("POST /tasks/(.+)/cancel", line):
            return self.cancel(cancelling[1])
        state = self.state_of(re.fullmatch("GET /tasks/(.+)", line)[1])
        output = {"task_status": self.STATES.get(state, "FAILED")}
        output |= {"results": {"video_url": self.host.link("a.mp4")}} if state == "done" else {}
        output |= {"code": "DataInspectionFailed", "message": "Not allowed"} if state == "failed" else {}
        return 200, {"output": output, "usage": {"video_duration": 3}}

    def _create(self, body, headers):
        assert headers["X-DashScope-Async"] == "enable" and body["model"] == self.model
        _only(body["input"], "image_url video_url watermark")
        _only(body["parameters"], "mode check_image")
        assert body["parameters"]["mode"] in ("wan-std", "wan-pro")
        for kind in ("image", "video"):
            url = body["input"][f"{kind}_url"]
            assert url.isascii()
            if url.startswith("oss://"):
                assert headers["X-DashScope-OssResourceResolve"] == "enable"
                body[kind] = self.host.uploads[url]
            else:
                assert url.startswith("http://127.0.0.1:")
                body[kind] = urlopen(url).read()
        return 200, {"output": {"task_id": self.accept(body), "task_status": "PENDING"}}


class Rodin(Vendor):
    type, root = "hyper3d", "/api/v2"
    STATES = {"queued": ["Waiting"] * 2, "running": ["Done", "Generating"], "done": ["Done"] * 2}
    SHARED = "prompt seed geometry_file_format material hd_texture texture_mode"
    SHAPE = (
        "images tier mesh_mode quality quality_override TAPose use_original_alpha preview_render bbox_condition addons"
    )

    def route(self, line, request):
        if line == "POST /status":
            states = self.STATES.get(self.state_of(request.json["subscription_key"][4:]), ["Done", "Failed"])
            return 201, {"jobs": [{"uuid": "part", "status": state} for state in states]}
        if line == "POST /download":
            assert self.state_of(request.json["task_uuid"]) == "done"
            files = {"texture_diffuse.png": "a.png", "preview.webp": "a.png", "base.glb": "a.glb"}
            return 201, {"list": [{"name": name, "url": self.host.link(file)} for name, file in files.items()]}
        form = request.form
        if line == "POST /rodin":
            _only(form, f"{self.SHARED} {self.SHAPE}")
            assert form["tier"] and (form.get("prompt") or form["images"]) and len(form.get("images", [])) <= 5
            _among(form, mesh_mode=[["Raw"], ["Quad"]], TAPose=[["true"], ["false"]], addons=[["HighPack"]])
        else:
            assert line == "POST /rodin_texture_only" and len(form["image"]) == len(form["model"]) == 1
            _only(form, f"{self.SHARED} image model resolution reference_scale texture_delight")
            _among(form, resolution=[["Basic"], ["High"]], material=[["PBR"], ["Shaded"], ["All"]])
        id = self.accept(form)
        return 201, {"error": None, "uuid": id, "jobs": {"subscription_key": f"sub-{id}"}, "consumed": 0.5}
