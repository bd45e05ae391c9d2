"""A channel's login, as a conversation that a page looks in on."""

from __future__ import annotations

import asyncio
from typing import Any

from agentpark.core.errors import AgentParkError, Conflict
from agentpark.core.park import Park

LONGEST_SECONDS = 1000  # past the life of a channel's QR codes


class ChannelLogin:
    """It is the `Talk` of its channel. Make it on the server's loop."""

    def __init__(self, park: Park, account: str) -> None:
        self.view: dict[str, Any] = {"state": "running", "text": "", "qr": None, "question": None, "secret": False}
        self._answer: asyncio.Future[str] | None = None
        self.task = asyncio.create_task(self._run(park, account))

    async def _run(self, park: Park, account: str) -> None:
        from agentpark.service.channels import log_in

        state, text = "failed", "The login was given up. Log in again."
        try:
            await asyncio.wait_for(log_in(park, account, self), LONGEST_SECONDS)
            state, text = "done", ""
        except AgentParkError as error:
            text = park.secrets.mask(str(error))
        except TimeoutError:
            text = "Nobody finished the login in time. Log in again."
        finally:
            self.view |= {"state": state, "text": text, "qr": None, "question": None}

    def say(self, text: str) -> None:
        self.view["text"] = text

    def show_qr(self, content: str) -> None:
        import segno

        self.view["qr"] = segno.make_qr(content).png_data_uri(scale=6)

    async def ask(self, question: str, *, secret: bool = False) -> str:
        self._answer = asyncio.get_running_loop().create_future()
        self.view |= {"question": question, "secret": secret}
        return await self._answer

    def answer(self, text: str) -> None:
        if not self._answer or self._answer.done():
            raise Conflict("This login asks nothing now.")
        self.view["question"] = None
        self._answer.set_result(text)
