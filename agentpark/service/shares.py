"""Links that open one app, and nothing else, to whoever holds them."""

from __future__ import annotations

import secrets

from agentpark.core.errors import NotFound
from agentpark.core.park import Park
from agentpark.service.apps import app_path
from agentpark.store import Store
from agentpark.store.access import Share

ACTIONS_A_MINUTE = 300


def share_app(park: Park, app: str, per_minute: int = ACTIONS_A_MINUTE) -> Share:
    return Store.of(park).access.add_share(app_path(park, app).stem, per_minute, secrets.token_urlsafe(24))


def list_shares(park: Park, app: str | None = None) -> list[Share]:
    return Store.of(park).access.shares(app=app)


def share_with(park: Park, secret: str) -> Share | None:
    return next(iter(Store.of(park).access.shares(secret=secret)), None)


def revoke_share(park: Park, app: str, id: str) -> None:
    if not Store.of(park).access.remove_share(app, id):
        raise NotFound(f"App '{app}' has no share link '{id}'. It may be revoked already.")
