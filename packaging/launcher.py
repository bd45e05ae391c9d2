"""The executable's entry point. AgentPark and marimo start `sys.executable` as Python, so it passes for that too."""

import multiprocessing
import os
import runpy
import site
import sys

_FLAGS = ("-P", "-u", "-I", "-B", "-s", "-E")


def give_children_the_system_libraries() -> None:
    """PyInstaller points the loader at its own copies, which git and other programs must not pick up."""
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # so a child that is this program sets the loader up again


def run(words: list[str]) -> None:
    flags = set()
    while words and words[0] in _FLAGS:
        flags.add(words.pop(0))
    match words:
        case ["-m", module, *rest]:
            sys.argv[1:] = rest
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            sys.argv[:] = ["-c", *rest]
            exec(code, {"__name__": "__main__"})
        case [script, *_] if script.endswith(".py") and os.path.isfile(script):
            sys.argv[:] = words
            if flags.isdisjoint(("-P", "-I")):
                sys.path.insert(0, os.path.dirname(os.path.abspath(script)))
            runpy.run_path(os.path.abspath(script), run_name="__main__")
        case _:
            runpy.run_module("agentpark", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    site.addsitedir(os.path.join(sys._MEIPASS, "libraries"))
    site.setquit()
    give_children_the_system_libraries()
    multiprocessing.freeze_support()
    run(sys.argv[1:])
