"""Writes workspaces as the original AgentPark saves them."""

import json

KEY = "made-up-key-0123456789"


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), encoding="utf-8")


def graph(root, id, nodes, links="", *, later=False):
    """`nodes` has a type, or a type and settings, by id. `links` reads "a>b, a:1>c:2"."""
    pairs = [[(*end.strip().split(":"), 0)[:2] for end in link.split(">")] for link in links.split(",") if link]
    config = {"id": id, "name": id.title()}
    if later:
        routes = config["output_routes"] = {}
        for (source, port), (target, slot) in pairs:
            targets = [{"node_id": target, "input_index": int(slot)}]
            routes.setdefault(source, []).append({"output_index": int(port), "targets": targets})
    else:
        ends = [[{"node": node, "index": int(n)} if n else node for node, n in pair] for pair in pairs]
        config["links"] = [{"id": f"l{n}", "from": pair[0], "to": pair[1]} for n, pair in enumerate(ends)]
    write(root / "memories" / id / "config.json", config)
    for name, given in nodes.items():
        kind, settings = (given, {}) if isinstance(given, str) else given
        saved = {"schemaVersion": 1, "node_id": name, "name": name, "graph_id": id, "ui": {"x": 0, "y": 0}}
        saved |= {"type_id": kind if kind == "input_output_test" else f"{kind}_node", "state": "idle", "pending": []}
        saved |= {"last_message": "old", "_loop_remaining": 1, "skills": [], "plugins": [], "working_path": ""}
        write(root / "memories" / id / name / "config.json", saved | settings)


def messages(path, *turns):
    """Each turn is a role and its parts, where text is a bare string."""
    lines = [
        {
            "id": f"{path.parent.name}-{n}",
            "role": role,
            "parts": [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts],
            "created_at": f"2026-01-02 03:04:{n % 60:02}.000000",
        }
        for n, (role, *parts) in enumerate(turns)
    ]
    write(path, "".join(f"{json.dumps(line)}\n" for line in lines))


def providers(root, base_url="http://127.0.0.1:9/v1", **others):
    demo = {"type": "doubao", "apiKey": KEY, "baseUrl": base_url, "model": "scripted", "supportmode": ["Chat"]}
    write(root / "config" / "moduleProvider.json", {"providers": {"demo": demo, **others}})


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def append(text):
    return "append", {"AppendText": text}


def loop(count):
    return "loop", {"LoopCount": str(count), "IsInfiniteLoop": "false"}


START = "basic_trigger", {"OutputText": "x"}
