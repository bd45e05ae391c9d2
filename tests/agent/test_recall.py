import json
from datetime import date

import pytest

from agentpark import Agent, UsageError
from agentpark.cli import main
from agentpark.service import memory
from agentpark.testing import Call, Fail
from tests.notebooks import write_graph


@pytest.fixture
def chat():
    return write_graph("text = Trigger('')", "answer = Agent(text, tools=['list_files', 'search_memory'])")


def test_search_finds_words_in_any_script_and_follows_changes(scripted, park, chat):
    scripted(lambda request: "ok")

    def found(query):
        return [row["text"] for row in memory.search_memory(park, query)]

    chat.run("Meet at the Café.")
    assert found("cafe MEET") == found('"caf*') == ["Meet at the Café."] and not found("meet OR NOT")
    chat.run("我住在北京的abc胡同")
    assert found("北京") == found("京 abc") == ["我住在北京的abc胡同"] and not found("京北")
    assert memory.clear_memory(park, "flow", "answer") == 4 and not found("北京")
    with pytest.raises(UsageError, match="one or more words"):
        found("*")


def test_the_tool_searches_only_its_own_conversation(scripted, chat):
    model = scripted(["ok", "ok", Call("search_memory", {"query": "code"}), "ok"])
    chat.run("My code is 1."), chat.run("My code is 2.", conversation="guest"), chat.run("?", conversation="guest")
    assert [row["text"] for row in json.loads(model.requests[-1].tool_results[0])] == ["My code is 2."]


@pytest.mark.parametrize(("position", "gone"), [(0, 1), (1, 2), (2, 2), (3, 1), (4, 1)])
def test_history_stays_sendable_after_a_delete(scripted, park, chat, position, gone):
    model = scripted([Call("list_files"), "a", Call("list_files"), "b", "c"])
    chat.run("1"), chat.run("2")
    assert len(memory.delete_message(park, memory.read_memory(park, "flow", "answer")[position]["id"])) == gone
    assert chat.run("3").status == "done"
    assert "assistant assistant" not in " ".join(message["role"] for message in model.requests[-1].messages)


def test_the_cli_browses_and_exports(scripted, chat, tmp_path, capsys):
    scripted([Call("list_files"), "a", "b"])
    chat.run("first"), chat.run("second")
    for words in (["list"], ["show", "flow", "answer"], ["search", "second"]):
        assert main(["memory", *words]) == 0
    assert capsys.readouterr().out.count("second") == 2
    export = ["memory", "export", "flow", "answer", str(out := tmp_path / "out"), "--keep", "2"]
    assert (main(export), main(export), main(["memory", "clear", "flow", "anser"])) == (0, 2, 2)
    files = [out / "archive" / str(date.today()) / "messages.jsonl", out / "messages.jsonl"]
    old, new = ([json.loads(line) for line in file.read_text().splitlines()] for file in files)
    assert len(old) == 4 and "workspaces/" in old[2]["parts"][0]["result_preview"]
    assert new[0]["parts"] == [{"type": "text", "text": "second"}] and "> second" in (out / "memory.md").read_text()


@pytest.mark.parametrize(("limit", "settings"), [(6000, {}), (12_000, {"max_context_chars": 5000})])
def test_one_long_exchange_is_compacted(scripted, park, limit, settings):
    pages = []

    def page() -> str:
        pages.append(1)
        return "x" * (9000 if len(pages) == 12 else 1000)

    def reply(request):
        if len(str(request.messages)) > limit:
            assert not settings
            return Fail(400, "Over the context length")
        return Call("page") if len(pages) < 12 else "Read."

    model = scripted(reply)
    assert Agent("Read it all.", tools=[page], name="reader", **settings).text == "Read."
    assert model.requests[-1].text.startswith("Read it all.") and "first 11 tool calls" in model.requests[-1].text
    assert memory.list_memories(park)[0]["messages"] == 26
