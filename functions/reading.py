"""Read-only tools. They stay inside the agent's `working_path`, and out of hidden files and the park's store."""

from pathlib import Path

from agentpark import Context, node
from agentpark.core.files import read_text

_LARGEST = 20_000_000


@node(effect="pure")
def list_files(ctx: Context, folder: str = ".") -> list[str]:
    """List the files and folders in a folder.

    Args:
        folder: A path relative to the working folder.
    """
    entries = sorted(path for path in _inside(ctx, folder).iterdir() if not path.name.startswith("."))
    return [f"{path.name}/" if path.is_dir() else path.name for path in entries]


@node(effect="pure")
def read_file(ctx: Context, path: str, first_line: int = 1, lines: int | None = None) -> str:
    """Read a text file, or some lines of it.

    Args:
        path: A path relative to the working folder.
        first_line: The line to start at, counted from 1.
        lines: How many lines to read; all if left out.
    """
    file = _inside(ctx, path)
    if not file.is_file() or file.stat().st_size > _LARGEST:
        raise ValueError(f"{path} is not a file of up to 20 MB. Use list_files to see what there is.")
    return "\n".join(read_text(file).split("\n")[max(first_line, 1) - 1 :][:lines])


def _inside(ctx: Context, path: str) -> Path:
    root = ctx.working_path.resolve()
    found = (root / path).resolve()
    inside = found.is_relative_to(root) and not any(part.startswith(".") for part in found.relative_to(root).parts)
    # By identity, since a disk may ignore letter case.
    if not inside or any(place.exists() and place.samefile(ctx.park.memories) for place in (found, *found.parents)):
        raise PermissionError(f"{path} is off limits. Use a path inside the working folder that is not hidden.")
    return found
