import httpx
import pytest

from agentpark.testing import Say, ScriptedModel

USER = {"role": "user", "content": "hi"}
CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "ok"}


def post(model, messages=(USER,), **more):
    body = {"model": "m", "stream": True, "messages": messages, **more}
    return httpx.post(f"{model.base_url}/chat/completions", json=body, trust_env=False)


def test_the_typed_sdk_reads_its_stream():
    import openai

    with ScriptedModel([Say("abc", chunk_size=1, delay=0.001)]) as model:
        client = openai.OpenAI(base_url=model.base_url, api_key="any")
        with client, client.chat.completions.stream(model="m", messages=[USER]) as stream:
            assert stream.get_final_completion().choices[0].message.content == "abc"
        assert model.wait_for_requests(1).text == "hi"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"messages": [USER, CALL]}, "no result"),
        ({"messages": [USER, CALL, USER, RESULT]}, "no result"),
        ({"messages": [USER, RESULT]}, "answers no call"),
        ({"messages": [{"role": "human", "content": "hi"}]}, "not a role"),
        ({"tools": [{"function": {"name": "a.b"}}]}, "tool name"),
    ],
)
def test_it_refuses_what_a_real_service_refuses(body, said):
    with pytest.raises(AssertionError, match=said), ScriptedModel() as model:
        response = post(model, **body)
    assert response.status_code == 400


def test_it_refuses_a_wrong_key():
    with ScriptedModel(api_key="right") as model:
        assert post(model).status_code == 401


@pytest.mark.parametrize(
    ("script", "said"), [([], "after the script's end"), (["a", "b"], "never used"), (lambda _: 1 / 0, "ZeroDivision")]
)
def test_it_complains_when_the_script_was_not_followed(script, said):
    with pytest.raises(AssertionError, match=said), ScriptedModel(script) as model:
        post(model)
