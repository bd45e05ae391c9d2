"""What a browser may do with each kind of response."""

from __future__ import annotations

from urllib.parse import quote

from starlette.requests import HTTPConnection

CSP = "content-security-policy"

# A response that names no policy of its own runs no script, and has no origin.
INERT = "sandbox allow-downloads; default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'"
EVERYWHERE = {
    CSP: f"{INERT}; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
MEDIA = "default-src 'none'; media-src 'self'; frame-ancestors 'none'"  # a sandboxed player cannot fetch its file
PAGES = (
    "default-src 'self'; img-src 'self' data: blob: https:; media-src 'self' data: blob: https:; "
    "object-src 'none'; frame-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
API_DOCS = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
EDITOR = "frame-ancestors 'none'"


def for_app(connection: HTTPConnection, app: str) -> dict[str, str]:
    """An app shares its origin with the owner's pages, so it is kept from calling, framing or scripting them."""
    is_secure = connection.scope["scheme"] == "https"
    own = f"{'s' * is_secure}://{connection.headers['host']}/apps/{quote(app)}/"
    # Only in a secure context does the opener policy part a new window from the page that opened it.
    parts_windows = is_secure or connection.url.hostname in ("localhost", "127.0.0.1", "::1")
    popups = " allow-popups allow-popups-to-escape-sandbox" * parts_windows
    return {
        CSP: f"connect-src http{own} ws{own} data: blob:; form-action http{own}; frame-ancestors 'self'; "
        f"worker-src http{own} blob:; "
        f"sandbox allow-scripts allow-same-origin allow-forms allow-downloads allow-modals{popups}",
        "cross-origin-opener-policy": "unsafe-none",
    }
