import json
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentpark import Map, Message, NodeFailed, Resource, SaveFile, Text
from agentpark.core.filenames import safe_stem


def saved(value, **options):
    return Path(SaveFile(value, **options).message.meta["path"])


@pytest.mark.parametrize(
    ("given_name", "name"),
    [
        ("notes", "notes.md"),
        ("data.CSV", "data.CSV"),
        ("a.tar.gz", "a.tar.gz"),
        ("v1.2 plan", "v1.2 plan.md"),
        ("Plan v1.2", "Plan v1.2.md"),
        ("Dr. Who", "Dr. Who.md"),
        ("../../up", "up.md"),
        ("C:\\temp\\x.txt", "C temp x.txt"),
        ("NUL.txt", "_NUL.txt"),
        ("..", "untitled.md"),
        ("月" * 300, "月" * 66 + ".md"),
        (None, "A title run.sh.md"),
    ],
)
def test_names(park, given_name, name):
    assert saved("# A *title*: run.sh\nbody", file_name=given_name) == park.root / "out" / name
    assert (park.root / "out" / name).read_text() == "# A *title*: run.sh\nbody"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(), max_size=300) | st.text("./\\ :conul1", max_size=8))
def test_any_text_gives_one_safe_component(text):
    stem = safe_stem(text)
    assert PureWindowsPath(stem).parts == (stem,) and 0 < len(stem.encode()) <= 201
    assert stem == stem.strip(". ") and not set(stem) & set('<>:"/\\|?*\0')


def test_it_emits_its_input_and_repeats_harmlessly(park):
    assert SaveFile("same").text == SaveFile("same").text == "same"
    assert [path.name for path in (park.root / "out").iterdir()] == ["same.md"]
    assert saved("new", file_name="same").read_text() == "new"


def test_concurrent_derived_names_never_collide(park):
    texts = [f"Title\n{number}" for number in range(20)]
    Map(texts, body=lambda text: SaveFile(text), concurrency=20)
    assert sorted(path.read_text() for path in (park.root / "out").iterdir()) == sorted(texts)


def test_a_link_is_not_followed(park, tmp_path):
    (outside := tmp_path / "outside").write_text("kept")
    (park.root / "out").mkdir()
    (park.root / "out/a.md").symlink_to(outside)
    (park.root / "out/b.md").symlink_to(tmp_path / "absent")
    assert not saved("x", file_name="a").is_symlink() and not saved("b").is_symlink()
    assert outside.read_text() == "kept" and not (tmp_path / "absent").exists()


def test_data_and_files(park, tmp_path):
    path = saved({"moons": ["月"]})
    assert (path.suffix, json.loads(path.read_text())) == (".json", {"moons": ["月"]})
    (picture := tmp_path / "moon.png").write_bytes(b"\x89PNG")
    assert saved(picture, file_name="copy") == park.root / "out/copy.png"
    paths = SaveFile(Message(Text("note"), Resource.of(picture))).message.meta["paths"]
    assert [Path(path).read_bytes() for path in paths] == [b"note", b"\x89PNG"]


def test_a_folder_that_cannot_be_made_is_named(park):
    (park.root / "out").write_text("a file")
    with pytest.raises(NodeFailed, match=r"Saving failed at .*out"):
        SaveFile("x")
