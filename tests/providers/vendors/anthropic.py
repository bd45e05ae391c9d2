import re

from tests.providers.vendors.base import Vendor, VendorRequest, arguments, calling, check_schema, event, only, require

REASONS = {"length": "max_tokens", "content_filter": "refusal"}


class MessagesRequest(VendorRequest):
    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", ()) if "input_schema" in tool]

    @property
    def messages(self):
        found = [{"role": "system", "content": self.body["system"]}] if "system" in self.body else []
        for message in self.body["messages"]:
            blocks = message["content"]
            results = [block for block in blocks if block["type"] == "tool_result"]
            calls = [calling(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
            found += [{"role": "tool", "tool_call_id": b["tool_use_id"], "content": b["content"]} for b in results]
            if len(results) < len(blocks):
                found.append({"role": message["role"], "content": blocks, "tool_calls": calls or None})
        return found

    def refuse_what_the_service_does(self):
        body = self.body
        only(body, "model stream max_tokens messages system temperature tools thinking output_config cache_control")
        require(self.headers["anthropic-version"] and body["max_tokens"], "max_tokens is required")
        thinking, output = body.get("thinking", {}), body.get("output_config", {})
        require(1024 <= thinking.get("budget_tokens", 1024) < max(body["max_tokens"], 1025), "bad budget_tokens")
        require(thinking.get("type") != ("adaptive" if "4-5" in body["model"] else "enabled"), "wrong thinking type")
        require(output.get("effort", "low") in ("low", "medium", "high", "xhigh", "max"), "unknown effort")
        require("format" not in output or output["format"]["schema"]["additionalProperties"] is False, "open schema")
        for tool in body.get("tools", ()):
            if tool.get("type") != "web_search_20250305":
                check_schema(tool["input_schema"])
        for message in body["messages"]:
            require(message["role"] in ("user", "assistant") and message["content"], "empty message or unknown role")
            for block in message["content"]:
                require(block["type"] != "text" or block["text"].strip(), "text blocks must not be blank")
                if block["type"] == "thinking":
                    require(block["signature"] == f"signed {block['thinking']}", "invalid signature")
                if block["type"] == "tool_use":
                    require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id has a forbidden character")
                    thought = self.server.issued.get(block["id"])
                    require(not thought or message["content"][0].get("thinking") == thought, "thinking was dropped")


def block(start, *deltas):
    yield event("content_block_start", index=0, content_block=start)
    yield from (event("content_block_delta", index=0, delta=delta) for delta in deltas)
    yield event("content_block_stop", index=0)


class Anthropic(Vendor):
    settings = 'type = "anthropic"'
    routes = {"/v1/messages": MessagesRequest}
    stream_end = ()

    def has_key(self, headers):
        return headers.get("x-api-key") == self.api_key or super().has_key(headers)

    def error(self, failure):
        return {"type": "error", "error": {"type": failure.code or "api_error", "message": failure.message}}

    def chunks(self, say, request, number):
        read, written = say.tokens or (10, 5)
        usage = {"input_tokens": read - say.cached, "cache_read_input_tokens": say.cached, "output_tokens": 1}
        yield event("message_start", message={"usage": usage})
        if say.thinking:
            deltas = [{"type": "thinking_delta", "thinking": text} for text in say.pieces(say.thinking)]
            signature = {"type": "signature_delta", "signature": f"signed {say.thinking}"}
            yield from block({"type": "thinking", "thinking": ""}, *deltas, signature)
        if say.citations:
            query = {"type": "input_json_delta", "partial_json": '{"query": "q"}'}
            yield from block({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}, query)
            yield from block({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []})
        cited = [{"type": "citations_delta", "citation": {"url": u, "title": t}} for u, t in say.citations.items()]
        texts = [{"type": "text_delta", "text": text} for text in say.pieces(say.text)]
        yield from block({"type": "text", "text": ""}, *cited, *texts)
        for index, call in enumerate(say.calls):
            self.issued[id := call.id or f"toolu_{number}_{index}"] = say.thinking
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in say.pieces(arguments(call))]
            yield from block({"type": "tool_use", "id": id, "name": call.name, "input": {}}, *deltas)
        if not say.cut:
            reason = REASONS.get(say.finish_reason, say.finish_reason) or ("tool_use" if say.calls else "end_turn")
            yield event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": written})
            yield event("message_stop")
