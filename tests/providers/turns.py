import json
from dataclasses import replace

from agentpark.core.message import Message
from agentpark.providers import Turn


def user(value):
    return Turn("user", Message.of(value))


def stored(reply):
    return Turn("assistant", Message.from_json(json.loads(json.dumps(reply.message.to_json()))))


def results(calls):
    return Turn("tool", Message(*(replace(call, status="done", result=f"of {call.name}") for call in calls)))
