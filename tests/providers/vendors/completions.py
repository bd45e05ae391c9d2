from dataclasses import replace

from agentpark.testing import Request
from tests.providers.vendors.base import Vendor, VendorRequest, check_schema, only, require
from tests.providers.vendors.responses import ResponsesRequest, responses_chunks

COMMON = "model stream messages max_tokens temperature tools response_format reasoning_effort"


class ChatRequest(VendorRequest):
    fields = f"{COMMON} stream_options"
    references = True

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", ()) if "function" in tool]

    def refuse_what_the_service_does(self):
        Request.check(self)
        only(self.body, self.fields)
        for message in self.messages:
            only(message, "role content tool_calls tool_call_id reasoning_content")
        for tool in self.body.get("tools", ()):
            if "function" in tool:
                check_schema(tool["function"]["parameters"], references=self.references)
        self.refuse_more(self.body)

    def refuse_more(self, body):
        require(len(self.tools) == len(body.get("tools", ())), "only functions are tools")


class DoubaoChat(ChatRequest):
    fields = f"{COMMON} stream_options thinking"
    references = False

    def refuse_more(self, body):
        super().refuse_more(body)
        effort = body.get("reasoning_effort", "minimal")
        require(effort in ("minimal", "low", "medium", "high"), "unknown reasoning_effort")
        require(body.get("thinking") != {"type": "disabled"} or effort == "minimal", "an effort needs thinking")


class DoubaoSearch(ResponsesRequest):
    fields = ResponsesRequest.fields.replace("include", "thinking")

    def refuse_what_the_service_does(self):
        super().refuse_what_the_service_does()
        require(all(tool["sources"] for tool in self.body["tools"] if tool["type"] == "web_search"), "no sources")


class ZhipuChat(ChatRequest):
    fields = f"{COMMON} thinking"
    references = False

    def refuse_more(self, body):
        require(body.get("temperature", 0) <= 1, "temperature is over 1")
        require(body.get("thinking", {}).get("type") != "auto", "unknown thinking type")
        require(body.get("response_format", {}).get("type") != "json_schema", "unknown response_format")
        for tool in body.get("tools", ()):
            require(tool[tool["type"]]["description" if "function" in tool else "search_engine"], "a field is empty")


class Compatible(Vendor):
    settings = 'type = "openai"'
    routes = {"/v1/chat/completions": ChatRequest}


class Doubao(Vendor):
    settings = 'type = "doubao"'
    routes = {"/v1/chat/completions": DoubaoChat, "/v1/responses": DoubaoSearch}

    def chunks(self, reply, request, number):
        return (responses_chunks if isinstance(request, DoubaoSearch) else super().chunks)(reply, request, number)


class Zhipu(Vendor):
    settings = 'type = "zhipu"'
    model = "glm-0v"
    routes = {"/v1/chat/completions": ZhipuChat}

    def chunks(self, reply, request, number):
        if reply.citations and request.body["tools"][-1]["web_search"]["search_result"]:
            yield {"choices": [], "web_search": [{"link": u, "title": t} for u, t in reply.citations.items()]}
        reason = reply.finish_reason.replace("content_filter", "sensitive")
        yield from super().chunks(replace(reply, citations={}, finish_reason=reason), request, number)
