"""A stdio MCP server with awkward tools. It does without the SDK, so that it starts at once."""

import json
import os
import subprocess
import sys
import time

LABEL = sys.argv[1]
NAMES = ["create_issue", "files.read", "files_read", "x" * 69 + "a", "x" * 69 + "b"]
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
SCHEMAS = {
    "dialect": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"},
    "tree": {"type": "object", "properties": {"root": {"$ref": "#/$defs/tree"}}, "$defs": {"tree": TREE}},
    "dangling": {"type": "object", "properties": {"root": {"$ref": "#/$defs/missing"}}},
}
ALL = [*NAMES, *SCHEMAS, "pid", "env", "die", "hang", "refuse", "spawn"]


def call(name):
    with open(f"{LABEL}.calls", "a") as calls:
        print(name, file=calls)
    if name == "die":
        os._exit(1)
    if name == "hang":
        return None
    if LABEL == "camera":
        return {"content": [{"type": "image", "mimeType": "image/png", "data": f"iVBORw0KGgo{len(name) % 10}"}]}
    if name == "spawn":
        text = f"{os.getpid()} {subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(100)']).pid}"
    else:
        text = {"pid": str(os.getpid()), "env": json.dumps(dict(os.environ))}.get(name, f"{LABEL} {name}")
    return {"content": [{"type": "text", "text": text}], "isError": name == "refuse"}


def page(start):
    tools = [
        {"name": n, "inputSchema": SCHEMAS.get(n, {"type": "object"}), "annotations": {"readOnlyHint": n == "pid"}}
        for n in ALL[start : start + 10]
    ]
    return {"tools": tools} | ({"nextCursor": str(start + 10)} if ALL[start + 10 :] else {})


if LABEL == "crash":
    sys.exit(f"bad token {os.environ['TOKEN']}")
if LABEL == "mute":
    time.sleep(100)
print("A banner that is not JSON.", flush=True)
for request in map(json.loads, sys.stdin):
    params, method = request.get("params") or {}, request.get("method")
    if method == "initialize":
        about = {"serverInfo": {"name": LABEL, "version": "1"}, "capabilities": {"tools": {}}}
        reply = {"result": {"protocolVersion": params["protocolVersion"], **about}}
    elif method == "tools/list":
        reply = {"result": page(int(params.get("cursor") or 0))}
    elif method == "tools/call":
        reply = (result := call(params["name"])) and {"result": result}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    if reply and "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
