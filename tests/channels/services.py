"""Loopback servers that speak each chat service's documented protocol, and refuse what it refuses."""

import base64
import hashlib
import itertools
import threading
import time
from collections import Counter, defaultdict
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.media.vendors import Handler


class Service(ThreadingHTTPServer):
    """A handler's failed assertion is a 400, and fails the test. `faults[name]` are replies that come first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent, self.complaints, self.calls = [], [], Counter()
        self.faults = defaultdict(list)
        self.news, self.closed, self.numbers = threading.Condition(), False, itertools.count(100)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        with self.news:
            self.closed = True
            self.news.notify_all()
        self.shutdown()
        self.server_close()
        assert not self.complaints, self.complaints

    def handle_error(self, request, address):
        pass  # a client that was killed

    def reply_to(self, request):
        url = urlsplit(request.path)
        name = url.path.rpartition("/")[2]
        with self.news:
            self.calls[name] += 1
            if self.faults[name]:
                return self.faults[name].pop(0)
            try:
                return self.answer(name, url.path, dict(parse_qsl(url.query)), request)
            except Exception as error:
                self.complaints.append(f"{name}: {error!r}")
                return 400, {}

    def record(self, **message):
        self.sent.append(message | {"id": next(self.numbers), "time": time.time()})
        return self.sent[-1]["id"]

    def texts(self, chat=None):
        return [one["text"] for one in list(self.sent) if "text" in one and chat in (None, one["chat"])]


class Telegram(Service):
    token = "4242:loopback-Telegram_token"

    def __init__(self):
        super().__init__()
        self.updates, self.history, self.files, self.presses, self.blocked = [], [], {}, {}, set()
        self.on_confirm = lambda update: None

    def say(self, sender, text=None, chat=None, **content):
        message = {"message_id": next(self.numbers), "from": _user(sender), "chat": {"id": chat or sender}}
        self.deliver({"message": message | content | ({"text": text} if text else {})})

    def press(self, sender, message, label):
        """Give the press's id, under which `presses` gets the bot's answer."""
        (data,) = (button["callback_data"] for button in message["keyboard"] if button["text"] == label)
        place = {"message_id": message["id"], "chat": {"id": int(message["chat"])}}
        self.presses[id := f"press{next(self.numbers)}"] = None
        self.deliver({"callback_query": {"id": id, "from": _user(sender), "message": place, "data": data}})
        return id

    def file(self, content):
        self.files[id := f"file{next(self.numbers)}"] = content
        return id

    def deliver(self, update):
        with self.news:
            self.history.append(update := {"update_id": next(self.numbers)} | update)
            self.updates.append(update)
            self.news.notify_all()

    def redeliver(self):
        """Give everything once more, whatever the offset."""
        with self.news:
            self.faults["getUpdates"].append(_ok(list(self.history)))

    def answer(self, name, path, query, request):
        if path == f"/file/bot{self.token}/documents/{name}":
            return 200, self.files[name]
        if path != f"/bot{self.token}/{name}":
            return refused(401, "Unauthorized")
        if name in ("sendPhoto", "sendDocument"):
            return self.upload(name[4:].lower(), request.form)
        return getattr(self, name)(**(request.json if request.content else {}))

    def getMe(self):
        return _ok({"id": 4242, "is_bot": True, "username": "park_bot"})

    def getUpdates(self, timeout, allowed_updates, offset=0):
        assert type(timeout) is int and type(offset) is int
        for update in self.updates:
            if update["update_id"] < offset:
                self.on_confirm(update)
        self.updates = [one for one in self.updates if one["update_id"] >= offset]
        self.news.wait_for(lambda: self.updates or self.closed, min(timeout, 0.2))
        return _ok([one for one in self.updates if one.keys() & set(allowed_updates)][:100])

    def sendMessage(self, chat_id, text, link_preview_options, reply_markup=None):
        assert text.strip() and len(text.encode("utf-16-le")) <= 2 * 4096
        keyboard = [button for row in (reply_markup or {}).get("inline_keyboard", ()) for button in row]
        assert all(1 <= len(button["callback_data"].encode()) <= 64 for button in keyboard)
        if not str(chat_id).lstrip("-").isdecimal():
            return refused(400, "Bad Request: chat not found")
        if chat_id in self.blocked:
            return refused(403, "Forbidden: bot was blocked by the user")
        return _ok({"message_id": self.record(chat=chat_id, text=text, keyboard=keyboard)})

    def upload(self, kind, form):
        ((name, content),), (chat,) = form[kind], form["chat_id"]
        assert 0 < len(content) <= (10 if kind == "photo" else 50) << 20
        if kind == "photo" and not content.startswith((b"\x89PNG", b"\xff\xd8", b"RIFF")):
            return refused(400, "Bad Request: IMAGE_PROCESS_FAILED")
        return _ok({"message_id": self.record(chat=chat, kind=kind, name=name, content=content)})

    def getFile(self, file_id):
        if file_id not in self.files:
            return refused(400, "Bad Request: file is too big")
        return _ok({"file_id": file_id, "file_path": f"documents/{file_id}"})

    def answerCallbackQuery(self, callback_query_id, text):
        assert len(text) <= 200 and callback_query_id in self.presses
        self.presses[callback_query_id] = text
        return _ok(True)

    def editMessageReplyMarkup(self, chat_id, message_id):
        (message,) = (one for one in self.sent if (one["chat"], one["id"]) == (str(chat_id), message_id))
        if not message["keyboard"]:
            return refused(400, "Bad Request: message is not modified")
        message["keyboard"] = []
        return _ok(True)


def _user(id):
    return {"id": id, "is_bot": False, "first_name": f"User {id}"}


def _ok(result):
    return 200, {"ok": True, "result": result}


def refused(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return status, body | ({"parameters": parameters} if parameters else {})


class Slack(Service):
    token = "xoxb-loopback-slack-token"

    @property
    def webhook(self):
        return f"{self.url}/services/T0/B0/loopbackhook"

    def answer(self, name, path, query, request):
        body = request.json
        assert 0 < len(body["text"]) <= 40_000 and not set("<>") & set(body["text"])
        if path.startswith("/services/"):
            if self.url + path != self.webhook:
                return 404, b"no_service"
            self.record(chat="hook", text=body["text"])
            return 200, b"ok"
        assert path == "/api/chat.postMessage"
        if request.headers["authorization"] != f"Bearer {self.token}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if body["channel"] != "#ops":
            return 200, {"ok": False, "error": "channel_not_found"}
        return 200, {"ok": True, "ts": f"1800000000.{self.record(chat=body['channel'], text=body['text']):06}"}


class Weixin(Service):
    """`scans` are the statuses that the QR code goes through before it is confirmed."""

    token, owner = "loopback-weixin-token", "owner@im.wechat"

    def __init__(self):
        super().__init__()
        self.scans, self.messages, self.blobs, self.uploads, self.contexts = [], [], {}, {}, {}
        self.replies, self.client_ids, self.expired = Counter(), set(), False
        self.hold_seconds = 0.2

    def say(self, sender, *items, type=1):
        items = [{"type": 1, "text_item": {"text": one}} if isinstance(one, str) else one for one in items]
        with self.news:
            number = next(self.numbers)
            self.contexts[sender] = context = f"context{number}"
            message = {"message_id": 2**64 - number, "from_user_id": sender, "create_time_ms": number}
            self.messages.append(message | {"message_type": type, "context_token": context, "item_list": items})
            self.news.notify_all()

    def media(self, content, key):
        padding = 16 - len(content) % 16
        cipher = key and _aes(key).encryptor().update(content + bytes([padding]) * padding)
        self.blobs[param := f"a+b/{next(self.numbers)}="] = cipher or content
        return {"encrypt_query_param": param, "encrypt_type": 1}

    def answer(self, name, path, query, request):
        headers = request.headers
        if path.startswith("/c2c/"):
            assert "authorization" not in headers
            return getattr(self, name)(request, **query)
        assert path == f"/ilink/bot/{name}" and headers["ilink-app-id"] == "bot"
        assert headers["ilink-app-clientversion"].isdecimal()
        if name == "get_qrcode_status":
            assert request.method == "GET"
            return 200, self.status(**query)
        assert request.method == "POST" and headers["authorizationtype"] == "ilink_bot_token"
        assert int(base64.b64decode(headers["x-wechat-uin"])) < 2**32
        body = request.json
        if name == "get_bot_qrcode":
            assert query == {"bot_type": "3"} and isinstance(body["local_token_list"], list)
            self.qrcode = f"qr{next(self.numbers)}"
            return 200, {"qrcode": self.qrcode, "qrcode_img_content": f"{self.url}/q/{self.qrcode}"}
        assert body.pop("base_info").keys() == {"channel_version", "bot_agent"}
        if self.expired or headers["authorization"] != f"Bearer {self.token}":
            return 200, {"errcode": -14, "errmsg": "session timeout"}
        return 200, getattr(self, name)(**body)

    def status(self, qrcode, verify_code=None):
        assert qrcode == self.qrcode
        if self.scans[:1] == ["need_verifycode"] and verify_code != "1234":
            return {"status": "need_verifycode"}
        if self.scans[:1] == ["need_verifycode"]:
            self.scans.pop(0)
        if self.scans:
            return {"status": self.scans.pop(0), "redirect_host": urlsplit(self.url).netloc}
        self.expired, self.token = False, f"loopback-weixin-token{next(self.numbers)}"
        ids = {"ilink_bot_id": "bot@im.bot", "ilink_user_id": self.owner}
        return {"status": "confirmed", "bot_token": self.token, "baseurl": self.url, **ids}

    def getupdates(self, get_updates_buf):
        start = int(get_updates_buf.removeprefix("at") or 0)
        if not self.news.wait_for(lambda: self.messages[start:] or self.closed, self.hold_seconds):
            return {"msgs": [], "get_updates_buf": ""}
        return {"ret": 0, "msgs": self.messages[start:], "get_updates_buf": f"at{len(self.messages)}"}

    def sendmessage(self, msg):
        (item,), chat, context = msg["item_list"], msg["to_user_id"], msg.get("context_token")
        assert (msg["from_user_id"], msg["message_type"], msg["message_state"]) == ("", 2, 2)
        assert msg["client_id"] not in self.client_ids
        self.client_ids.add(msg["client_id"])
        self.replies[context] += 1
        if not context or self.replies[context] > 10:
            return {"ret": -2}
        if item["type"] == 1:
            text = item["text_item"]["text"]
            assert len(text) <= 4000
            return {"ret": 0, "message_id": self.record(chat=chat, text=text, context=context)}
        kind, upload_type = {2: ("image", 1), 4: ("file", 3), 5: ("video", 2)}[item["type"]]
        details = dict(item[f"{kind}_item"])
        media, name = details.pop("media"), details.pop("file_name", None)
        upload = self.uploads[media["encrypt_query_param"].removeprefix("stored-")]
        assert base64.b64decode(media["aes_key"]).decode() == upload["aeskey"] and media["encrypt_type"] == 1
        assert (upload["media_type"], upload["to_user_id"]) == (upload_type, chat)
        sizes = {"image": {"mid_size": upload["filesize"]}, "video": {"video_size": upload["filesize"]}}
        assert details == sizes.get(kind, {"len": str(upload["rawsize"])})
        return {"message_id": self.record(chat=chat, kind=kind, name=name, content=upload["plain"])}

    def getuploadurl(self, **asked):
        assert len(bytes.fromhex(asked["filekey"])) == 16 and asked["no_need_thumb"] is True
        self.uploads[asked["filekey"]] = asked
        if asked["media_type"] == 1:
            return {"upload_full_url": f"{self.url}/c2c/upload?encrypted_query_param=u%2B&filekey={asked['filekey']}"}
        return {"upload_param": "u+"}

    def upload(self, request, encrypted_query_param, filekey):
        asked = self.uploads[filekey]
        assert encrypted_query_param == "u+" and request.headers["content-type"] == "application/octet-stream"
        padded = _aes(bytes.fromhex(asked["aeskey"])).decryptor().update(request.content)
        asked["plain"] = plain = padded[: -padded[-1]]
        assert (len(plain), len(request.content)) == (asked["rawsize"], asked["filesize"])
        assert hashlib.md5(plain).hexdigest() == asked["rawfilemd5"]
        return 200, b"", {"x-encrypted-param": f"stored-{filekey}"}

    def download(self, request, encrypted_query_param):
        return 200, self.blobs[encrypted_query_param]


def _aes(key):
    return Cipher(algorithms.AES(key), modes.ECB())
