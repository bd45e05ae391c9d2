"""The environment of a coding CLI: what programs need, and that CLI's own settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from agentpark.core.errors import UsageError
from agentpark.core.park import Park

_NEEDED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TERM|TMPDIR|TE?MP|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|\w+_PROXY"
    r"|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS|VIRTUAL_ENV|CONDA_PREFIX|(JAVA|CARGO|RUSTUP)_HOME|GO(PATH|ROOT)|DISABLE_\w+"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USER(NAME|PROFILE)|(LOCAL)?APPDATA|PROGRAM(DATA|FILES.*)",
    re.IGNORECASE,
)


def environment(park: Park, names: Iterable[str], prefixes: tuple[str, ...] = ()) -> dict[str, str]:
    """Only `names` are also looked for in the park's .env: a key there would override a CLI's own login."""
    env = {name: value for name, value in os.environ.items() if _NEEDED.fullmatch(name) or name.startswith(prefixes)}
    for name in names:
        if (value := os.environ.get(name) or park.secrets.get(name)) is None:
            raise UsageError(f"`env` names {name}, which is not set. Add it to the environment or to the park's .env.")
        env[name] = value
    return env
