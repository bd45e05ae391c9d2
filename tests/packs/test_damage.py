import os
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from agentpark import UsageError
from agentpark.service import file_changes
from agentpark.service.packs import archive
from agentpark.service.packs.installing import Install, list_packs, remove_pack
from tests.importing.original import snapshot, write
from tests.packs.parks import forged, packed

SEED = int(os.environ.get("FUZZ_SEED", 0))
PATHS = [
    "../out.txt", "/tmp/out.txt", "a/../../out.txt", "C:/out.txt", "a\\b.txt", "a//b.txt", "a/con.txt", "a/b.", ".env",
    "skills/a/.git/config", "Providers/a.toml", "memories/a.txt", "mcp.json", "packs.json", "agentpark/cli/a.py",
    "json.py", "httpx/__init__.py", "functions/a.pyc", "Functions/a.py", "a/" * 200 + "b.txt", "MEMORI~1/a.txt",
]  # fmt: skip


def test_forged_archives_are_refused_by_name(park, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_PACK", 2**20)
    tool, file = {"functions/a.py": b""}, tmp_path / "a.agentpack"
    (park.root / "linked").symlink_to(tmp_path)
    cases = [("cannot hold", {path: b""}, {}, {}) for path in PATHS] + [
        ("on some disks", {"a/b.txt": b"", "a/B.txt": b""}, {}, {}),
        ("on some disks", {"a/b": b"", "a/b/c": b""}, {}, {}),
        ("off limits", {"linked/a.txt": b""}, {}, {}),
        ("link or a device", tool, {}, {"mode": 0o120777}),
        ("deflate", tool, {}, {"method": zipfile.ZIP_BZIP2}),
        ("more than 1 MiB", {"a/zeros": bytes(2**21)}, {}, {}),
        ("match its hash", tool, {"files": {"functions/a.py": "0"}}, {}),
        ("manifest lists", tool, {"files": {"functions/b.py": "0"}}, {}),
        ("later AgentPark", tool, {"format": 2}, {}),
        ("name", tool, {"name": "../a"}, {}),
        ("requires", tool, {"requires": ["--index-url x"]}, {}),
        ("not valid Python", {"functions/a.py": b"def"}, {}, {}),
        ("MCP servers", {"plugins/a/mcp.json": b"["}, {}, {}),
    ]
    for message, files, manifest, options in cases:
        with pytest.raises(UsageError, match=message):
            Install.of(park, forged(file, files, manifest, **options)).carry_out()
    assert not snapshot(park.root)


def test_the_preview_believes_the_code_and_not_the_manifest(park, tmp_path):
    code = b"from os import system as s, environ\nimport socket\ndef read_file():\n    s(environ['A_KEY']); eval('1')"
    preview = Install.of(park, forged(tmp_path / "a.agentpack", {"functions/a.py": code}, {"secrets": []})).preview()
    assert {power["power"] for power in preview["powers"]} == {"commands", "network", "hidden code", "replaces"}
    assert preview["secrets"] == [{"name": "A_KEY", "is_set": False}]


def test_a_damaged_archive_reads_as_the_sound_one_or_is_refused(park, maker, shelf):
    file = Path(packed(maker, "digest", shelf))
    sound, wanted, chance, refused = file.read_bytes(), archive.read_pack(file), random.Random(SEED + 1), 0
    for _ in range(rounds := int(os.environ.get("FUZZ_ROUNDS", 300))):
        cut = chance.randrange(len(sound))
        file.write_bytes(sound[:cut] + chance.randbytes(2) + sound[cut + chance.choice([0, 2, 2, 2, 50, 10**6]) :])
        try:
            assert archive.read_pack(file) == wanted
        except UsageError as error:
            refused += 1
            assert str(error).startswith(f"{file.name} is not a usable pack.")
    assert refused > rounds / 2


def test_any_manifest_is_installed_whole_or_refused(park, tmp_path):
    odd = [None, "", "x", -1, 2.5, True, [], {}, [None], ["a b"], {"a": 1}, "\0", "../x", "x" * 5000, ["../x"]]
    chance, files = random.Random(SEED + 2), {"functions/a.py": b"", "a/b.txt": b""}
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 60))):
        changed = {chance.choice(list(archive.Manifest.model_fields)): chance.choice(odd)}
        before = snapshot(park.root)
        try:
            name = Install.of(park, forged(tmp_path / "a.agentpack", files, changed)).carry_out()["name"]
        except UsageError:
            assert snapshot(park.root) == before
        else:
            assert remove_pack(park, name) == {"removed": list(files), "kept": []}


def test_a_full_disk_leaves_the_earlier_version(park, maker, shelf, monkeypatch):
    Install.of(park, packed(maker, "notes", shelf)).carry_out()
    write(maker.skills / "notes/scripts/tidy.sh", "newer")
    write(maker.skills / "notes/more/a.md", "more")
    before, real = snapshot(park.root), file_changes.write_atomically

    def full(path, content):
        if path.name == archive.RECORD and b'"2"' in content:
            raise OSError(28, "No space left on device")
        real(path, content)

    monkeypatch.setattr(file_changes, "write_atomically", full)
    with pytest.raises(OSError, match="No space"):
        Install.of(park, packed(maker, "notes", shelf, version="2")).carry_out()
    assert snapshot(park.root) == before and not (park.skills / "notes/more").exists()


def test_what_a_killed_install_left_is_undone_by_the_next_command(park):
    write(park.functions / "old.py", "# as it was")
    script = """
import os
from agentpark import Park
from agentpark.service import file_changes as f
put = f._put
f._put = lambda park, name, content: os._exit(9) if name == "last.txt" else put(park, name, content)
f.change_files(Park.find(), dict.fromkeys(["functions/old.py", "a/new.txt", "a/edited.txt", "last.txt"], b"new"))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    write(park.root / "a/edited.txt", "mine")
    assert list_packs(park) == []
    assert snapshot(park.root) == {"functions/old.py": b"# as it was", "a/edited.txt": b"mine"}
