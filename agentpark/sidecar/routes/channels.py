"""Chat accounts: their logins and paired senders. An account's name may hold a slash, so it is in the query."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from agentpark.core.addresses import account_name
from agentpark.core.errors import NotFound, UsageError
from agentpark.service.apart import apart
from agentpark.sidecar.channel_logins import ChannelLogin
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Here, ThePark

router = APIRouter(prefix="/api/channels", tags=["channels"])


async def _account(account: Annotated[str, Query(max_length=200, description="`telegram`, or `weixin/work`.")]) -> str:
    return account_name(account)


Account = Annotated[str, Depends(_account)]


async def _login(here: Here, account: Account) -> ChannelLogin:
    if account not in here.channel_logins:
        raise NotFound(f"No login to {account} is under way. Begin one.")
    return here.channel_logins[account]


Login = Annotated[ChannelLogin, Depends(_login)]


class LoginAnswer(BaseModel):
    text: str = Field(max_length=4000)


class Pairing(BaseModel):
    sender: str | None = Field(None, max_length=200, description="Their id. Without it, a pairing code is made.")
    approver: bool = Field(False, description="Whether they may also answer the owner's approvals.")


@router.get("")
def list_channels(park: ThePark) -> Json:
    """`{channels: [{account, logged_in, receives, label, error, senders, refused, receivers}], notify, unsent}`."""
    from agentpark.service import channels

    return apart(channels.list_channels, park)


@router.post("/login")
async def begin_login(here: Here, account: Account) -> Json:
    """Begin one, in place of any that is under way. An earlier login holds until this one has succeeded."""
    from agentpark.channels.accounts import BUILT_IN

    if account.partition("/")[0] not in BUILT_IN:  # a plugin's code never runs in the server's process
        raise UsageError(f"Only {', '.join(BUILT_IN)} log in here. Run `agentpark channels login {account}`.")
    if earlier := here.channel_logins.get(account):
        earlier.task.cancel()
    here.channel_logins[account] = login = ChannelLogin(here.park, account)
    return login.view


@router.get("/login")
async def read_login(login: Login) -> Json:
    """`{state, text, qr, question, secret}`. `state` is running, done or failed, and `qr` is a data URL."""
    return login.view


@router.post("/login/answer")
async def answer_login(login: Login, body: LoginAnswer) -> Json:
    login.answer(body.text)
    return login.view


@router.delete("/login")
async def give_up_login(login: Login) -> Json:
    login.task.cancel()
    return OK


@router.post("/logout")
def log_out(park: ThePark, account: Account) -> Json:
    from agentpark.service import channels

    channels.log_out(park, account)
    return OK


@router.post("/senders")
def pair(park: ThePark, account: Account, body: Pairing) -> Json:
    """Pair a sender, or get `{message, expires}`: whoever first sends that message to the bot is paired."""
    from agentpark.service import channels

    if body.sender is None:
        return apart(channels.pairing_code, park, account, approver=body.approver)
    apart(channels.pair_sender, park, account, body.sender, approver=body.approver)
    return OK


@router.delete("/senders")
def unpair(park: ThePark, account: Account, sender: Annotated[str, Query(max_length=200)]) -> Json:
    from agentpark.service import channels

    apart(channels.unpair_sender, park, account, sender)
    return OK
