"""A maker's park, and archives as nobody should make them."""

import hashlib
import json
import zipfile

from agentpark.core.park import Park
from agentpark.service.packs.packing import make_pack
from tests.importing.original import write
from tests.notebooks import notebook_source

SETUP = "import os\nimport yaml\nimport wording\nfrom agentpark import Park\nfrom agentpark.nodes import shout"
CELLS = [
    'mo.md("# Digest\\n\\nSums up the news.")',
    "host = {'provider': 'a cloud', 'tools': ['hammer']}",
    'topic = Trigger("sails")',
    "tick = Clock(hours=2)",
    "loud = shout(topic)",
    "inner = Subgraph(loud, graph='inner')",
    "style = (Park.find().root / 'prompts/style.txt').read_text() + os.environ.get('NEWS_TOKEN', '')",
    "draft = Agent(inner, provider='theirs', system_prompt=wording.BRIEF + style, tools=['count', 'fetch_url'], "
    "skills=['notes'], plugins=['kit'])",
    "listed = ConsoleCommand(draft, command='echo done')",
]
FILES = {
    "workspaces/digest.py": notebook_source(*CELLS, setup=SETUP),
    "workspaces/inner.py": notebook_source("a = Trigger()", "b = Append(a, text='!')"),
    "workspaces/wording.py": "BRIEF = 'Be brief. '\n",
    "nodes/loud.py": "from agentpark import node\n@node(effect='pure')\ndef shout(text: str): return text.upper()\n",
    "functions/counting.py": "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\n\n"
    "def count(text: str) -> int:\n    'Counts letters.'\n    return len(text)\n",
    "skills/notes/SKILL.md": "---\nname: notes\ndescription: Takes notes.\nversion: 1.2\n---\nWrite.",
    "skills/notes/scripts/tidy.sh": "#!/bin/sh\necho tidy\n",
    "plugins/kit/plugin.toml": 'requires = ["httpx>=0.1"]\n',
    "plugins/kit/functions/kit.py": "def halve(number: int) -> int:\n    'Halves.'\n    return number // 2\n",
    "prompts/style.txt": "Plain words.",
}
PRIVATE = {
    ".env": "THEIR_API_KEY=their-own-key-123\n",
    "skills/notes/.env": "A=b",
    "memories/diary.txt": "private",
    "providers/theirs.toml": 'base_url = "http://127.0.0.1:9/v1"\nmodel = "m"\napi_key_env = "THEIR_API_KEY"\n',
    "functions/unused.py": "def unused():\n    pass\n",
}


def makers_park(root):
    for name, text in (FILES | PRIVATE).items():
        write(root / name, text)
    (root / "skills/notes/scripts/tidy.sh").chmod(0o755)
    return Park.find(root)


def packed(maker, item, folder, **options):
    pack, _ = make_pack(maker, item, **options)
    folder.mkdir(exist_ok=True)
    (folder / pack.file_name).write_bytes(pack.zipped())
    return str(folder / pack.file_name)


def forged(path, files, manifest=None, *, mode=0o100644, method=zipfile.ZIP_DEFLATED):
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    with zipfile.ZipFile(path, "w") as archive:
        about = {"name": "forged", "version": "1", "kind": "tool", "files": hashes}
        archive.writestr("pack.json", json.dumps(about | (manifest or {})))
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, content, method)
    return str(path)
