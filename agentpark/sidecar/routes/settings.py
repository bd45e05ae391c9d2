from fastapi import APIRouter
from pydantic import BaseModel, Field

from agentpark.service.settings import list_sections, read_section, write_section
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api/settings", tags=["settings"])


class Section(BaseModel):
    content: str = Field(description="The whole section, as JSON text.")


@router.get("")
def sections(park: ThePark) -> Json:
    """`{sections: [{id, label, path, filename}]}`: module-provider, defaults and companion."""
    return {"sections": list_sections(park)}


@router.get("/{id}")
def read(park: ThePark, id: str) -> Json:
    """`{section, label, path, content, data}`. The providers' data is `{providers: {ID: settings}}`."""
    return read_section(park, id)


@router.post("/{id}")
def write(park: ThePark, id: str, body: Section) -> Json:
    """A provider's `api_key` is written to .env and never given back. A provider that is left out is trashed."""
    return OK | write_section(park, id, body.content)
