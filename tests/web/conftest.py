import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentpark.notebook.web import bundle

PAGE = """<!doctype html><meta charset="utf-8"><script type="module" src="/web.js"></script>
<agentpark-run-bar id="bar"></agentpark-run-bar><agentpark-card id="card"></agentpark-card>
<script>window.actions = []; document.addEventListener("action", (event) => actions.push(event.detail))</script>"""


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        script = self.path.startswith("/web.js")
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript" if script else "text/html")
        self.end_headers()
        self.wfile.write((bundle() if script else PAGE).encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def show(page, site):
    """Gives the page's card a view."""
    page.goto(site)
    base = {"name": "draft", "type": "Agent", "state": "done"}
    return lambda **view: page.evaluate("view => { card.view = view }", base | view)
