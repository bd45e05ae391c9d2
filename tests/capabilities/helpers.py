import json
import sys
from pathlib import Path

from agentpark import Park


def write(name, text, root=None):
    path = (root or Park.find().root) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def set_servers(folder="", **servers):
    write(Path(folder, "mcp.json"), json.dumps({"mcpServers": servers}))


def mock(label="mock", **more):
    return {"command": sys.executable, "args": ["-S", str(Path(__file__).with_name("mock_server.py")), label], **more}


def skill(name, description="Does things.", body="Do it.", folder="skills"):
    return write(f"{folder}/{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n").parent
