import os
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, UploadFile
from pydantic import BaseModel, Field
from starlette.responses import FileResponse, Response

from agentpark.core.confine import OffLimits
from agentpark.service import files as operations
from agentpark.sidecar.masking import file_response
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Prefix, ThePark

router = APIRouter(tags=["files"])


class Write(BaseModel):
    path: str
    content: str
    version: str | None = Field(None, description="The one that was read; a 409 if the file has changed since.")


class Rename(BaseModel):
    path: str
    new_path: str


@router.get("/api/files")
def list_folder(park: ThePark, path: str = "") -> Json:
    """`{path, parent, files: [{name, path, kind, size, modified}], more}`. A relative path starts at the park."""
    return operations.list_folder(park, path)


@router.get("/api/files/read")
def read_file(park: ThePark, path: str) -> Json:
    """A text file: `{path, content, version}`."""
    return operations.read_file(park, path)


@router.post("/api/files/write")
def write_file(park: ThePark, body: Write) -> Json:
    return OK | operations.write_file(park, **dict(body))


@router.post("/api/files/rename")
def rename_file(park: ThePark, body: Rename) -> Json:
    return OK | operations.rename_file(park, **dict(body))


@router.delete("/api/files")
def delete_file(park: ThePark, path: str) -> Json:
    """A file goes to memories/trash/. A folder has to be empty."""
    operations.delete_file(park, path)
    return OK


@router.post("/api/files/upload")
def upload(park: ThePark, prefix: Prefix, files: list[UploadFile], trace_id: Annotated[str, Form()] = "") -> Json:
    """`{files: [{path, name, kind, mime, size, source, url}], trace_id}`. A `path` is a resource part's `uri`."""
    if any((file.size or 0) > operations.LARGEST_UPLOAD for file in files):
        raise HTTPException(
            413, f"A file may hold {operations.LARGEST_UPLOAD >> 20} MiB. Copy it into the park instead."
        )
    kept = [operations.keep_upload(park, file.filename or "", file.file, prefix) for file in files]
    return {"files": kept, "trace_id": trace_id or os.urandom(6).hex()}


@router.head("/api/files/raw", include_in_schema=False)
@router.get("/api/files/raw", response_class=FileResponse)
def download(park: ThePark, path: str) -> Response:
    """A file's bytes, with range requests."""
    return file_response(operations.existing_file(park, path), park.secrets)


@router.head("/memories/{path:path}", include_in_schema=False)
@router.get("/memories/{path:path}", response_class=FileResponse)
def resource(park: ThePark, path: str) -> Response:
    """A generated or uploaded file, with range requests."""
    file = operations.existing_file(park, f"memories/{path}")
    if not file.is_relative_to(park.memories.resolve()):
        raise OffLimits(f"{path} leaves memories/. Use /api/files/raw for other files.")
    return file_response(file, park.secrets)
