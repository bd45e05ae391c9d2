# pyinstaller packaging/agentpark.spec [-- --extras anthropic,local,desktop]
#
# PyInstaller freezes Python and its whole standard library, since a notebook may import any of it. AgentPark and its
# libraries go in as pip installs them: they import lazily, and read their own source, data and metadata.
import argparse
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--extras", default="anthropic,local")
extras = parser.parse_args().extras

libraries = Path(workpath, "libraries")
shutil.rmtree(libraries, ignore_errors=True)
project = f"{Path(SPECPATH).parent}[{extras}]"
subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", libraries, project], check=True)
# Both name folders of the machine that builds.
shutil.rmtree(libraries / "bin", ignore_errors=True)
for origin in libraries.glob("*.dist-info/direct_url.json"):
    origin.unlink()
# Not checked by date, which copying changes. Some libraries ship templates that do not compile.
compiling = ["-qq", "-j0", "--invalidation-mode", "unchecked-hash", "-s", libraries, "-x", "_assets"]
subprocess.run([sys.executable, "-m", "compileall", *compiling, libraries])

unwanted = {"test", "idlelib", "turtledemo", "lib2to3", "ensurepip", "distutils", "antigravity", "this"}
if "desktop" not in extras:
    unwanted |= {"tkinter", "_tkinter", "turtle"}
stdlib = Path(sysconfig.get_path("stdlib"))
modules = {name for name in sys.stdlib_module_names - unwanted if not name.startswith("__")}
for file in [file for name in modules for file in (stdlib / name).rglob("*.py")]:
    parts = file.relative_to(stdlib).with_suffix("").parts
    if not {"test", "tests", "__init__", "__main__"} & set(parts):
        modules.add(".".join(parts))

analysis = Analysis([Path(SPECPATH, "launcher.py")], hiddenimports=sorted(modules), excludes=sorted(unwanted))
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="agentpark", upx=False)
COLLECT(program, analysis.binaries, analysis.datas, Tree(str(libraries), "libraries"), name="agentpark", upx=False)
