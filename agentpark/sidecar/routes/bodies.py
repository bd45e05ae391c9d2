"""What several routes take and give."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from agentpark.core.contract import OWNER

Json = dict[str, Any]
Payload = Annotated[
    str | list[Any] | Json | None, Field(description="Text, a list of parts, or an object with `parts`.")
]
LONGEST_WAIT = 300
OK = {"ok": True}


class Sending(BaseModel):
    trace_id: str | None = Field(None, description="The run's id. Sending one twice makes one run.")
    conversation: str = Field(OWNER, min_length=1, max_length=200)
    only: bool = Field(False, description="Keep the message to this node: nothing downstream runs.")

    def options(self) -> Json:
        return {"id": self.trace_id or None, "conversation": self.conversation, "only": self.only}
