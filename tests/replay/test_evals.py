import csv
import io
import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentpark import Message, UsageError
from agentpark.service.evals.cases import Case, read_cases
from agentpark.service.evals.checks import complaints
from agentpark.store import Store
from agentpark.testing import Fail, Say
from tests.notebooks import write_graph

PLAIN = [Case("a", "Hi, ü", checks={"expected": "x\ny"}), Case("b", "007", checks={"expected": "1,5"})]


def agent(prompt, name="flow"):
    write_graph("question = Trigger('')", f"reply = Agent(question, system_prompt={prompt!r})", name=name)


@pytest.fixture
def cases(tmp_path):
    def write(text, name="cases.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def test_two_versions_are_compared_and_nothing_is_paid_twice(park, scripted, cases, command, tmp_path):
    together = threading.Barrier(2, timeout=60)

    def answer(request):
        system, asked = (message["content"] for message in request.messages)  # so no case sees another
        if len(model.requests) <= 2:
            together.wait()
        return Say(asked.upper() if system == "new" else asked, tokens=(1000, 0))

    model = scripted(answer)
    with (park.providers / "scripted.toml").open("a") as provider:
        provider.write("price = { input = 10, output = 0 }\n")
    agent("new"), agent("old", "before")
    file = cases("id,input,matches\nup,a,^A\nlow,b,^b\nformula,=1+1,1\n")
    words = "eval", "flow", file, "--against", "before"
    report = json.loads(command(*words, "--json", "--out", tmp_path / "out.csv", code=1))
    assert (report["fixed"], report["broken"]) == (["up"], ["low"])
    for version in report["versions"]:
        assert version["passed"] == 2 and version["usage"]["cost"] == pytest.approx(0.03) and version["median_seconds"]
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert len(rows) == 6 and rows[2]["input"] == rows[2]["answer"] == "'=1+1"

    shown = command(*words, code=1)
    assert "2/3 (67%)" in shown and "$0.0300" in shown and "Broken: low" in shown and len(model.requests) == 6
    agent("newer")
    command(*words, code=1)
    assert len(model.requests) == 9


def test_a_budget_stops_it_and_it_resumes_past_errors(park, scripted, cases, command):
    (park.root / "agentpark.toml").write_text('notify = { to = "telegram:1" }')
    model = scripted([Say("ok", tokens=(60, 0)), Fail(400, "No."), *[Say("ok", tokens=(60, 0))] * 3])
    agent("p")
    words = "eval", "flow", cases("input\n1\n2\n3\n4\n"), "--concurrency", 1, "--json"
    report = json.loads(command(*words, "--budget", "100 tokens", code=3))
    assert [case["status"] for case in report["versions"][0]["cases"]] == ["passed", "error", "passed", "not run"]
    assert json.loads(command(*words))["versions"][0]["passed"] == 4 and len(model.requests) == 5
    assert not Store.of(park).outbox.unsent()


def test_a_judge_grades_what_the_checks_let_through(scripted, cases, command):
    def judge(request):
        assert "is polite" in request.messages[0]["content"]
        return json.dumps({"reason": "It is rude.", "passed": "please" in request.messages[-1]["content"]})

    model = scripted(judge)
    write_graph("size = mo.ui.number(value=1)", "text = Trigger('')", "said = Echo(text.text * int(size.value))")
    lines = '{"input": "please", "SET.SIZE": 2, "expected": "pleaseplease"}\n{"input": "go"}\n'
    file = cases(lines + '{"input": "please", "contains": ["thanks"]}', "cases.jsonl")
    for _ in range(2):
        shown = command("eval", "flow", file, "--judge", "It is polite.", code=1)
        assert "1/3" in shown and "The judge: It is rude." in shown and 'It lacks "thanks".' in shown
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffID,Input ,Expected\r\na,"Hi, ü","x\r\ny"\r\n,,\r\nb,007,"1,5"\r\n\r\n',
        'sep=;\nMy cases;;\n\nid;input;expected;;\na;Hi, ü;"x\ny";;\nb;007;1,5;;',
        'id\tinput\texpected\ra\tHi, ü\t"x\ry"\rb\t007\t1,5',
        'id, input, expected\na, "Hi, ü", "x\ny"\nb, 007, "1,5"',
    ],
)
def test_cases_read_as_spreadsheets_save_them(cases, text):
    assert read_cases(cases(text)) == (PLAIN, [])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.text('ab ,;\t"\n|é').filter(str.strip)] * 2), min_size=1), st.sampled_from(",;\t"))
def test_any_cells_come_back(tmp_path_factory, rows, delimiter):
    with (file := tmp_path_factory.getbasetemp() / "any.csv").open("w", encoding="utf-8", newline="") as sheet:
        csv.writer(sheet, delimiter=delimiter).writerows([("input", "expected"), *rows])
    assert [(case.input, case.checks["expected"]) for case in read_cases(file)[0]] == rows


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("question\nx", "no column is named 'input'"),
        ("input,expected\na,b,c", "line 2: it has more cells"),
        ('input,expected\n"a,b\nc,d', "line 2: its quotes"),
        ("input,expectd\na,b", "Write 'expected'"),
        ("id,input\n1,a\n1,b", "line 3: an earlier case"),
        ("input,expected\n,b", "line 2: the case has no input"),
        ("input,matches\na,(", "no regular expression"),
        ("id,input,set.n\na,x,1\nTotal,,1", "line 3: the case has no input"),
        ("input\n", "has no cases"),
    ],
)
def test_a_bad_file_names_its_line(cases, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        read_cases(cases(text))


@pytest.mark.parametrize(
    ("expected", "answer", "passes"),
    [
        ("Paris ", "paris\n", True),
        ("2", "2.0", True),
        ("TRUE", "true", True),
        ("1", "true", False),
        ("7", "007", False),
        ("1234,5", "1234.5", True),
        ("1,234", "1.234", False),
        ("1,234", "1234", False),
        ("1,234.50", "1234.5", True),
        ("-1.234,50", "-1234.5", True),
        ("1\u202f234\u202f567", "1234567", True),
        ("1,234,5", "1234.5", False),
        ("14.03.2027", "2027-03-14", True),
        ("3/14/2027", "14 Mar 2027", True),
        ("1/2/2027", "2027-01-02", False),
        ("2027-02-01", "2027-01-02", False),
    ],
)
def test_what_counts_as_expected(expected, answer, passes):
    assert (not complaints(Case("1", "", checks={"expected": expected}), Message.of(answer))) is passes


@pytest.mark.parametrize("column", ["expected_output", "Expected Answer", "expectedResult"])
def test_other_names_of_the_expected_answer_are_checks_too(cases, column):
    assert read_cases(cases(f"input,{column}\na,b\n")) == ([Case("1", "a", checks={"expected": "b"})], [])
