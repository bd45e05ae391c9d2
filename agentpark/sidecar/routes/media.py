from fastapi import APIRouter, HTTPException
from starlette.responses import Response

from agentpark.sidecar.masking import file_response
from agentpark.sidecar.state import ThePark

router = APIRouter(include_in_schema=False)


@router.api_route("/media/{token}/{name}", methods=["GET", "HEAD"])
def linked(park: ThePark, token: str, name: str) -> Response:
    """The one file that a generation node linked for its vendor. The token alone says which; `name` is for show."""
    from agentpark.providers.media.links import linked_file

    if not (file := linked_file(park, token)):
        raise HTTPException(404, "This link is wrong or has expired, or its file has changed. Run the node again.")
    return file_response(file, park.secrets)
