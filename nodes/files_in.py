"""A drop-in node type. Use it with `from agentpark.nodes import files_in`."""

from pathlib import Path

from agentpark import Context, UsageError, node


@node(effect="pure")
def files_in(folder: Path, ctx: Context, extensions: str = "md txt") -> list[str]:
    """Lists a folder's files that have one of the extensions, in name order, ready for a Map."""
    if not ctx.run.is_from_owner:  # or an app's visitor or an MCP client could type any folder of this PC
        raise UsageError("files_in lists folders only for the owner. Run the graph yourself, in conversation `main`.")
    folder = ctx.working_path / folder.expanduser()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give a full path, or one that starts in {ctx.working_path}.")
    wanted = {f".{extension.lstrip('.').lower()}" for extension in extensions.replace(",", " ").split()}
    files = [path for path in folder.iterdir() if path.suffix.lower() in wanted and not path.name.startswith(".")]
    if not (found := sorted(str(path) for path in files if path.is_file())):
        raise UsageError(f"{folder} has no {' or '.join(sorted(wanted))} files. Choose another, or set `extensions`.")
    return found
