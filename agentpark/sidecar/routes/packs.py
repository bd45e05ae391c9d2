"""Packs, their libraries, and saved agents. The operations load when they are first used."""

from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from agentpark.core.errors import Conflict
from agentpark.service.graphs import known_id
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api", tags=["packs"])


class Wanted(BaseModel):
    source: str = Field(
        min_length=1, max_length=2000, pattern=r"^[^\x00]*$", description="A file, URL, repository or name."
    )
    providers: dict[str, str] = Field({}, description="Your provider, for each of the pack's.")


class Agreed(Wanted):
    digest: str = Field(description="That of the preview, so that only what was shown is installed.")


class Library(BaseModel):
    place: str = Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$", description="A folder or git repository.")


class SavedAgent(BaseModel):
    graph: str
    node: str
    name: str
    description: str = ""
    replace: bool = False


@router.get("/packs")
def installed(park: ThePark) -> Json:
    """`{packs: [{name, version, kind, description, source, providers, files, edited}]}`."""
    from agentpark.service.packs.installing import list_packs

    return {"packs": list_packs(park)}


@router.post("/packs/preview")
def preview(park: ThePark, body: Wanted) -> Json:
    """What a pack holds, can do and needs. Nothing is installed or run."""
    from agentpark.service.packs.installing import Install

    return Install.of(park, body.source, body.providers).preview(with_text=True)


@router.post("/packs")
def install(park: ThePark, body: Agreed) -> Json:
    """Install or upgrade the pack that was previewed."""
    from agentpark.service.packs.installing import Install

    planned = Install.of(park, body.source, body.providers)
    if planned.pack.digest != body.digest:
        raise Conflict("The pack has changed since it was shown. Look at it again.")
    return planned.carry_out()


@router.post("/packs/{name}/newer")
def newer(park: ThePark, name: str) -> Json:
    """`{preview}` of the newer version that its source has, or null."""
    from agentpark.service.packs.installing import find_upgrade

    planned = find_upgrade(park, name)
    return {"preview": planned and planned.preview(with_text=True)}


@router.delete("/packs/{name}")
def remove(park: ThePark, name: str) -> Json:
    """`{removed, kept}`."""
    from agentpark.service.packs.installing import remove_pack

    return remove_pack(park, name)


@router.get("/packable")
def packable(park: ThePark) -> Json:
    """`{items: ["KIND:NAME"]}`."""
    from agentpark.service.packs.packing import list_packable

    return {"items": list_packable(park)}


@router.get("/packable/contents")
def contents(park: ThePark, item: str, version: str = "", description: str = "") -> Json:
    """The manifest that its pack would have, with `file` and `notes`."""
    from agentpark.service.packs.packing import make_pack

    pack, notes = make_pack(park, item, version=version, description=description)
    return {"file": pack.file_name, **pack.manifest.model_dump(), "notes": notes}


@router.get("/packable/archive", response_class=Response)
def archive(park: ThePark, item: str, version: str = "", description: str = "") -> Response:
    """Its pack, as a download."""
    from agentpark.service.packs.packing import make_pack

    pack, _ = make_pack(park, item, version=version, description=description)
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(pack.file_name)}"}
    return Response(pack.zipped(), media_type="application/zip", headers=headers)


@router.get("/libraries")
def search(park: ThePark, query: str = "") -> Json:
    """`{libraries, problems, packs: [{name, version, kind, description, library, source, installed, is_newer}]}`."""
    from agentpark.service.packs import library

    return library.search(park, query)


@router.post("/libraries")
def add_library(park: ThePark, body: Library) -> Json:
    """Add a library, or fetch it anew."""
    from agentpark.service.packs import library

    return {"library": library.add_library(park, body.place)}


@router.delete("/libraries")
def remove_library(park: ThePark, place: str) -> Json:
    from agentpark.service.packs import library

    library.remove_library(park, place)
    return OK


@router.post("/saved-agents")
def save_agent(park: ThePark, body: SavedAgent) -> Json:
    """Save an agent's settings as a node type: `{path}`."""
    from agentpark.service.packs import agents

    options = body.model_dump(exclude={"graph"})
    return {"path": str(agents.save_agent(park, known_id(park, body.graph), **options))}
