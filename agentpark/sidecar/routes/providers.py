from fastapi import APIRouter
from pydantic import BaseModel, Field

from agentpark.service import providers
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api/providers", tags=["providers"])


class Change(BaseModel):
    settings: Json = Field({}, description="Those of a provider file. A null removes one.")
    key: str | None = Field(None, description="Written to .env, and never given back.")


class NewProvider(Change):
    id: str


@router.get("")
def list_providers(park: ThePark) -> Json:
    """`{providers: [{id, type, model, supportmode, features, status, problem, settings, test}]}`."""
    return {"providers": [found | {"supportmode": found["modes"]} for found in providers.list_providers(park)]}


@router.post("")
def add(park: ThePark, body: NewProvider) -> Json:
    return providers.add_provider(park, body.id, body.settings, key=body.key)


@router.post("/{id}")
def change(park: ThePark, id: str, body: Change) -> Json:
    return providers.change_provider(park, id, body.settings, key=body.key)


@router.delete("/{id}")
def remove(park: ThePark, id: str) -> Json:
    providers.remove_provider(park, id)
    return OK


@router.post("/{id}/test")
def try_out(park: ThePark, id: str) -> Json:
    """Makes up to ten small, paid calls, and reports what worked."""
    return providers.test_provider(park, id)
