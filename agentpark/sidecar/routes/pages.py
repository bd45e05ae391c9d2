"""The web pages, the card component and the API's own documentation."""

import gzip
import mimetypes
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.convertors import PathConvertor, register_url_convertor

from agentpark.notebook import web
from agentpark.sidecar.policies import API_DOCS, CSP, PAGES

router = APIRouter(include_in_schema=False)
_SIDECAR = Path(__file__).parents[1]
_SWAGGER = Path(fastapi_offline.__file__).with_name("static")
# Windows takes these from its registry, where they are often wrong.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".webmanifest": "application/manifest+json"}
_KIT = (
    "ICONS, badge, buttons, composer, cost, count, data, diff, duration, fold, following, group, h, icon, keep, link, "
    "mark, message, moment, notice, number, paged, plain, prose, refusal, requestEntries, spending, stepsFold, svg, "
    "sync, time, updating"
)


class _PagePath(PathConvertor):
    regex = "(?!api/).*"  # so that the API's own 404 and 405 stand


register_url_convertor("page", _PagePath())


@lru_cache(maxsize=128)
def _packed(content: bytes) -> tuple[bytes, str]:
    return gzip.compress(content), f'W/"{sha256(content).hexdigest()[:20]}"'


def _served(request: Request, name: str, content: bytes) -> Response:
    packed, tag = _packed(content)
    headers = {CSP: PAGES, "etag": tag, "cache-control": "private, no-cache", "vary": "accept-encoding"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers["content-encoding"] = packed, "gzip"
    return Response(content, headers=headers, media_type=_TYPES.get(Path(name).suffix) or mimetypes.guess_type(name)[0])


def _from_folder(request: Request, folder: Path, name: str) -> Response:
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    if name not in files:
        raise HTTPException(404, "There is nothing at this address. /docs lists the API.")
    return _served(request, name, files[name].read_bytes())


@router.get("/login")
@router.get("/login/{name}")
def login_page(request: Request) -> Response:
    return _from_folder(request, _SIDECAR / "login", request.path_params.get("name", "index.html"))


@router.get("/static/cards.js")
def card_component(request: Request) -> Response:
    return _served(request, "cards.js", web.bundle().encode())


@router.get("/kit.js")
def kit(request: Request) -> Response:
    """The card component, and its building blocks for the pages. Safari cannot import them as they are."""
    code = web.bundle().replace("const modules = {};", "", 1)
    exports = f"export const {{ {_KIT} }} = Object.assign({{}}, ...Object.values(modules));"
    return _served(request, "kit.js", f"const modules = {{}};\n{code}{exports}".encode())


@router.get("/kit.css")
def kit_style(request: Request) -> Response:
    return _from_folder(request, Path(web.__file__).parent, "style.css")


@router.get("/docs")
def api_docs() -> Response:
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="AgentPark API",
        swagger_js_url="/docs/swagger-ui-bundle.js",
        swagger_css_url="/docs/swagger-ui.css",
        swagger_favicon_url="/docs/favicon.png",
    )
    page.headers[CSP] = API_DOCS
    return page


@router.get("/docs/{name}")
def api_docs_asset(request: Request, name: str) -> Response:
    return _from_folder(request, _SWAGGER, name)


@router.api_route("/{name:page}", methods=["GET", "HEAD"])
def page(request: Request, name: str) -> Response:
    return _from_folder(request, _SIDECAR / "pages", name or "index.html")
