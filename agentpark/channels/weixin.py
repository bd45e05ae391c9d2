"""Weixin, through the iLink bot protocol of OpenClaw."""

from __future__ import annotations

import asyncio
import os
import secrets
import time
from base64 import b64decode, b64encode
from hashlib import md5
from typing import Any
from urllib.parse import urlencode, urlsplit

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from agentpark.channels.contract import Attachment, Button, Channel, ChannelError, Inbound, Recipient, Talk
from agentpark.channels.http import NoReply, call, refusal
from agentpark.core.message import Resource

VERSION = (2, 4, 9)  # of the vendor's client, whose protocol this is
QR_SECONDS = 300
MOST_QR_CODES = 3
EXPIRED, TOO_MANY = -14, -2
_APP = {"iLink-App-Id": "bot", "iLink-App-ClientVersion": str(VERSION[0] << 16 | VERSION[1] << 8 | VERSION[2])}
_ITEMS = {2: ("image_item", "image.jpg"), 3: ("voice_item", "voice.silk"), 4: ("file_item", "file")}
_ITEMS[5] = ("video_item", "video.mp4")
_UPLOADS = {"image": (1, 2), "video": (2, 5), "file": (3, 4)}  # the type as an upload, and as an item


class Weixin(Channel):
    name = "weixin"
    account_gap = 1  # a burst of three can block the account for an hour

    async def log_in(self, talk: Talk) -> dict[str, str]:
        for _ in range(MOST_QR_CODES):
            known = [token] if (token := self.account.login.get("token")) else []
            url = f"{self._home}/ilink/bot/get_bot_qrcode?bot_type=3"
            code = await self._request("POST", url, headers=_post_headers(), json={"local_token_list": known})
            talk.show_qr(code["qrcode_img_content"])
            talk.say("Scan this code with Weixin.")
            if login := await self._await_scan(talk, code["qrcode"]):
                return login
        raise ChannelError(f"{MOST_QR_CODES} QR codes expired unconfirmed. Log in again when the phone is at hand.")

    async def _await_scan(self, talk: Talk, qrcode: str) -> dict[str, str] | None:
        base, asked, deadline, last = self._home, {"qrcode": qrcode}, time.monotonic() + QR_SECONDS, ""
        while time.monotonic() < deadline:
            try:
                url = f"{base}/ilink/bot/get_qrcode_status"
                reply = await self._request("GET", url, headers=_APP, params=asked, seconds=35)
            except ChannelError as error:
                if not error.retryable:
                    raise
                reply = {"status": "wait"}
            match status := reply.get("status", "wait"):
                case "confirmed":
                    ids = {"id": reply.get("ilink_bot_id", ""), "user": reply.get("ilink_user_id", "")}
                    return {"token": reply["bot_token"], "base_url": self._secure(reply.get("baseurl") or base), **ids}
                case "binded_redirect":
                    if not self.account.login.get("token"):
                        raise ChannelError("This Weixin account is bound elsewhere. Unbind it there, and log in again.")
                    return self.account.login
                case "expired" | "verify_code_blocked":
                    break
                case "need_verifycode":
                    asked["verify_code"] = await talk.ask("The digits shown on the phone")
                case "scaned_but_redirect":
                    base = f"{urlsplit(base).scheme}://{reply['redirect_host']}"
                case "scaned" if last != status:
                    asked.pop("verify_code", None)
                    talk.say("Scanned. Confirm on the phone.")
                case _:
                    await asyncio.sleep(0.5)
            last = status
        return None

    async def poll(self, cursor: str, seconds: float) -> tuple[list[Inbound], str]:
        try:
            reply = await self._call("getupdates", {"get_updates_buf": cursor}, seconds)
        except NoReply:
            return [], cursor
        messages = [_inbound(message) for message in reply.get("msgs") or () if message.get("message_type") == 1]
        return [one for one in messages if one.text or one.attachments], reply.get("get_updates_buf") or cursor

    async def download(self, source: Any) -> bytes:
        media = source["media"]
        query = urlencode({"encrypted_query_param": media.get("encrypt_query_param", "")})
        url = self._secure(media.get("full_url") or f"{self._cdn}/download?{query}")
        reply = await call(self, "GET", url, largest=self.largest_file + 16)
        if reply.status != 200:
            raise refusal(self, reply, "", "Send the file again.")
        try:
            key = bytes.fromhex(source.get("aeskey") or "") or b64decode(media.get("aes_key") or "")
            return decrypt(reply.body, bytes.fromhex(key.decode()) if len(key) == 32 else key) if key else reply.body
        except ValueError:
            raise ChannelError("The file cannot be decrypted. Send it again.") from None

    async def send_text(self, to: Recipient, text: str, buttons: list[Button]) -> str:
        return await self._send(to, {"type": 1, "text_item": {"text": text}})

    async def send_file(self, to: Recipient, file: Resource) -> str:
        kind = file.kind if file.kind in _UPLOADS and file.mime != "image/svg+xml" else "file"
        plain, key, filekey = file.path.read_bytes(), os.urandom(16), os.urandom(16).hex()
        cipher, digest = encrypt(plain, key), md5(plain, usedforsecurity=False).hexdigest()
        asked = {"filekey": filekey, "media_type": _UPLOADS[kind][0], "to_user_id": to.chat, "aeskey": key.hex()}
        asked |= {"rawsize": len(plain), "rawfilemd5": digest, "filesize": len(cipher), "no_need_thumb": True}
        place = await self._call("getuploadurl", asked)
        query = urlencode({"encrypted_query_param": place.get("upload_param", ""), "filekey": filekey})
        url = self._secure(place.get("upload_full_url") or f"{self._cdn}/upload?{query}")
        reply = await call(self, "POST", url, content=cipher, headers={"Content-Type": "application/octet-stream"})
        if reply.status != 200 or not (param := reply.headers.get("x-encrypted-param")):
            raise refusal(self, reply, reply.headers.get("x-error-message"), "Send the file again.")
        media = {"encrypt_query_param": param, "aes_key": b64encode(key.hex().encode()).decode(), "encrypt_type": 1}
        details: dict[str, dict[str, Any]] = {
            "image": {"mid_size": len(cipher)},
            "video": {"video_size": len(cipher)},
            "file": {"file_name": file.name or file.path.name, "len": str(len(plain))},
        }
        return await self._send(to, {"type": _UPLOADS[kind][1], f"{kind}_item": {"media": media, **details[kind]}})

    async def _send(self, to: Recipient, item: dict[str, Any]) -> str:
        id = f"agentpark-{os.urandom(8).hex()}"
        message = {"from_user_id": "", "to_user_id": to.chat, "client_id": id, "message_type": 2, "message_state": 2}
        message |= {"item_list": [item]} | ({"context_token": to.context} if to.context else {})
        return str((await self._call("sendmessage", {"msg": message})).get("message_id", id))

    @property
    def _home(self) -> str:
        return self.account.settings.base_url.rstrip("/") or "https://ilinkai.weixin.qq.com"

    @property
    def _cdn(self) -> str:
        return str(self.account.settings.options.get("cdn_url", "https://novac2c.cdn.weixin.qq.com/c2c")).rstrip("/")

    def _secure(self, url: str) -> str:
        if urlsplit(url).scheme not in ("https", urlsplit(self._home).scheme):
            raise ChannelError("Weixin named an address without TLS, which is not used. Try again later.")
        return url

    async def _call(self, method: str, body: dict[str, Any], seconds: float = 0) -> dict[str, Any]:
        headers = _post_headers() | {"Authorization": f"Bearer {self.account.token}"}
        about = {"base_info": {"channel_version": ".".join(map(str, VERSION)), "bot_agent": "AgentPark"}}
        url = f"{(self.account.login.get('base_url') or self._home).rstrip('/')}/ilink/bot/{method}"
        return await self._request("POST", url, headers=headers, json=body | about, seconds=seconds)

    async def _request(self, method: str, url: str, **request: Any) -> dict[str, Any]:
        reply = await call(self, method, url, **request)
        if reply.status != 200 or (body := reply.json()) is None:
            raise refusal(self, reply, "")
        codes = [code for code in (body.get("ret"), body.get("errcode")) if code]
        said = f"{body.get('errmsg') or 'error'} ({', '.join(map(str, codes))})"
        if EXPIRED in codes:
            advice = f"The login has expired. Run `agentpark channels login {self.account.name}` for a new QR code."
            raise refusal(self, reply, said, advice, 3600)
        if TOO_MANY in codes:
            advice = "Weixin takes about 10 replies to one message. Have the recipient write to the bot again."
            raise refusal(self, reply, said, advice, 600)
        if codes:
            raise refusal(self, reply, said)
        return body


def _post_headers() -> dict[str, str]:
    uin = b64encode(str(secrets.randbits(32)).encode()).decode()
    return _APP | {"AuthorizationType": "ilink_bot_token", "X-WECHAT-UIN": uin}


def _inbound(message: dict[str, Any]) -> Inbound:
    texts, files = [], []
    for item in message.get("item_list") or ():
        field, name = _ITEMS.get(item.get("type"), ("text_item", ""))
        content = item.get(field) or {}
        if content.get("text"):  # for a voice message, its transcript
            texts.append(content["text"])
        elif content.get("media"):
            files.append(Attachment(content.get("file_name") or name, content))
    sender, context = message.get("from_user_id", ""), message.get("context_token") or ""
    id = str(message.get("message_id") or f"{sender} {message.get('create_time_ms')}")
    return Inbound(id=id, chat=sender, sender=sender, text="\n".join(texts), attachments=files, context=context)


def encrypt(plain: bytes, key: bytes) -> bytes:
    padder, cipher = PKCS7(128).padder(), Cipher(algorithms.AES128(key), modes.ECB()).encryptor()
    return cipher.update(padder.update(plain) + padder.finalize()) + cipher.finalize()


def decrypt(secret: bytes, key: bytes) -> bytes:
    padder, cipher = PKCS7(128).unpadder(), Cipher(algorithms.AES128(key), modes.ECB()).decryptor()
    return padder.update(cipher.update(secret) + cipher.finalize()) + padder.finalize()
