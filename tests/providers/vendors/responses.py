import base64

from tests.providers.vendors.base import Vendor, VendorRequest, arguments, calling, check_schema, event, only, require


class ResponsesRequest(VendorRequest):
    fields = "model stream store input instructions max_output_tokens temperature tools text reasoning include"

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", ()) if tool["type"] == "function"]

    @property
    def messages(self):
        found = [{"role": "system", "content": self.body["instructions"]}] if "instructions" in self.body else []
        for item in self.body["input"]:
            if item.get("type") == "function_call":
                if found[-1]["role"] != "assistant":
                    found.append({"role": "assistant"})
                found[-1].setdefault("tool_calls", []).append(calling(item["call_id"], item["name"], item["arguments"]))
            elif item.get("type") == "function_call_output":
                found.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
            elif item.get("type") != "reasoning":
                found.append(dict(item))
        return found

    def refuse_what_the_service_does(self):
        only(self.body, self.fields)
        for tool in self.body.get("tools", ()):
            require(tool["type"] in ("function", "web_search", "image_generation"), "unknown tool type")
            if tool["type"] == "function":
                check_schema(tool["parameters"])
        for item, following in zip(self.body["input"], [*self.body["input"][1:], {"role": "user"}], strict=True):
            require("id" not in item, "items are not stored, so no id is known")
            require(len(item.get("call_id", "")) <= 64, "call_id is too long")
            if item.get("type") == "reasoning":
                require(item["encrypted_content"] == "whole-state", "the reasoning cannot be decrypted")
                require("summary" in item and following.get("role") != "user", "reasoning without its next item")
            elif item.get("role") == "user":
                require(all(part["type"].startswith("input_") for part in item["content"]), "unknown content type")


def responses_chunks(say, request, number):
    done = "response.output_item.done"
    if say.thinking:
        yield event("response.output_item.added", item={"type": "reasoning", "encrypted_content": "whole"})
        yield from (event("response.reasoning_summary_text.delta", delta=text) for text in say.pieces(say.thinking))
        state = {"encrypted_content": "whole-state"} if "include" in request.body else {}
        yield event(done, item={"type": "reasoning", "id": f"rs_{number}", "summary": [], **state})
    yield from (event("response.output_text.delta", delta=text) for text in say.pieces(say.text))
    notes = [{"type": "url_citation", "url": url, "title": title} for url, title in say.citations.items()]
    if notes:
        yield event(done, item={"type": "web_search_call", "status": "completed"})
    yield event(done, item={"type": "message", "content": [{"text": say.text, "annotations": notes}]})
    for image in say.images:
        yield event(done, item={"type": "image_generation_call", "result": base64.b64encode(image).decode()})
    for index, call in enumerate(say.calls):
        item = {"call_id": call.id or f"call_{number}_{index}", "name": call.name, "arguments": arguments(call)}
        yield event(done, item={"type": "function_call", "id": f"fc_{index}", **item})
    if not say.cut:
        read, written = say.tokens or (10, 5)
        usage = {"input_tokens": read, "output_tokens": written, "input_tokens_details": {"cached_tokens": say.cached}}
        reason = {"length": "max_output_tokens"}.get(say.finish_reason, say.finish_reason)
        response = {"usage": usage, "incomplete_details": {"reason": reason} if reason else None}
        yield event("response.incomplete" if reason else "response.completed", response=response)


class Responses(Vendor):
    settings = 'type = "openai"\napi = "responses"'
    routes = {"/v1/responses": ResponsesRequest}
    stream_end = ()

    def chunks(self, reply, request, number):
        return responses_chunks(reply, request, number)
