"""The tools that every park has. Each is written as a drop-in would be, and is imported when it is named."""

from importlib import import_module
from typing import Any

MODULES = {
    **dict.fromkeys(("read_file", "write_file", "edit_file", "list_files"), "files"),
    "search_files": "search",
    "run_command": "command",
    **dict.fromkeys(("screenshot", "control_computer"), "computer"),
    "fetch_url": "fetch",
    **dict.fromkeys(("search_memory", "ask_user"), "conversation"),
    **dict.fromkeys(("read_skill", "run_skill_script"), "skills"),
    **dict.fromkeys(("list_capabilities", "manage_capability"), "manage"),
}


def built_in_tool(name: str) -> Any:
    return getattr(import_module(f"{__name__}.{MODULES[name]}"), name)
