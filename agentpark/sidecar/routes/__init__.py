"""One module a subject. A route that is added here needs a login, unless the guard lists it as open."""

from agentpark.sidecar.routes import (
    apps,
    cards,
    catalog,
    editing,
    files,
    graphs,
    login,
    marimo,
    media,
    mobile,
    nodes,
    pages,
    remotes,
    requests,
    runs,
    settings,
    system,
    webhooks,
)

ROUTERS = (
    graphs.router,
    runs.router,
    requests.router,
    cards.router,
    nodes.router,
    catalog.router,
    editing.router,
    files.router,
    apps.router,
    settings.router,
    remotes.router,
    mobile.router,
    webhooks.router,
    media.router,
    login.router,
    system.router,
    marimo.router,
    pages.router,  # last: it takes every other address
)
