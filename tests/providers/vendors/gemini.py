import base64

from pydantic.alias_generators import to_camel

from tests.providers.vendors.base import Vendor, VendorRequest, calling, check_schema, only, require

REASONS = {"": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
SIGNATURE = base64.b64encode(b"\xfb\xff signed").decode()  # differs between the two base64 alphabets


def camel(fields):
    return {to_camel(name) if "_" in name else name: value for name, value in fields.items()}


class GeminiRequest(VendorRequest):
    @property
    def declarations(self):
        return [camel(one) for tool in self.body.get("tools", ()) for one in tool.get("functionDeclarations", ())]

    @property
    def tools(self):
        return [declared["name"] for declared in self.declarations]

    @property
    def messages(self):
        system = self.body.get("systemInstruction")
        found = [{"role": "system", "content": system["parts"]}] if system else []
        for content in self.body["contents"]:
            parts = content["parts"]
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            calls = [calling(c["id"], c["name"], c["args"]) for part in parts if (c := part.get("functionCall"))]
            found += [
                {"role": "tool", "tool_call_id": r["id"], "content": max(r["response"].values())} for r in results
            ]
            if not results:
                role = {"model": "assistant", "user": "user"}[content["role"]]
                found.append({"role": role, "content": parts, "tool_calls": calls or None})
        return found

    def refuse_what_the_service_does(self):
        only(self.body, "contents systemInstruction tools generationConfig safetySettings")
        config = self.body.get("generationConfig", {})
        thinking = camel(config.get("thinkingConfig", {}))
        require(("thinkingLevel" if "gemini-2" in self.path else "thinkingBudget") not in thinking, "wrong thinking")
        require(not ("responseJsonSchema" in config and "tools" in self.body), "tools cannot go with a schema")
        for declared in self.declarations:
            check_schema(declared["parametersJsonSchema"], references=False)
        waiting = 0
        require(self.body["contents"][0]["role"] == "user", "the user must speak first")
        for content in self.body["contents"]:
            require(content["parts"], "parts must not be empty")
            require(sum("functionResponse" in part for part in content["parts"]) == waiting, "results must be together")
            calls = [part for part in content["parts"] if "functionCall" in part]
            if waiting := len(calls):
                signature = calls[0]["thoughtSignature"]
                valid = base64.urlsafe_b64decode(signature) == base64.b64decode(SIGNATURE)
                require(valid or signature == "skip_thought_signature_validator", "corrupted thought signature")
                require(valid or calls[0]["functionCall"]["name"] not in self.server.issued, "a signature was dropped")


def chunk(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}


class Gemini(Vendor):
    settings = 'type = "gemini"'
    routes = {":streamGenerateContent?alt=sse": GeminiRequest}
    stream_end = ()

    def has_key(self, headers):
        return headers.get("x-goog-api-key") == self.api_key

    def error(self, failure):
        details = [{"retryDelay": f"{failure.headers['Retry-After']}s"}] if failure.headers else []
        return {"error": {"code": failure.status, "message": failure.message, "status": "FAILED", "details": details}}

    def listing(self):
        return {"models": [{"name": f"models/{self.model}", "inputTokenLimit": 9000}, {"name": "models/other"}]}

    def chunks(self, say, request, number):
        signed = {"thoughtSignature": SIGNATURE}
        yield from (chunk({"text": text, "thought": True}) for text in say.pieces(say.thinking))
        yield from (chunk({"text": text}) for text in say.pieces(say.text))
        for image in say.images:
            yield chunk({"inlineData": {"mimeType": "image/png", "data": base64.b64encode(image).decode()}, **signed})
        for index, call in enumerate(say.calls):
            self.issued[call.name] = SIGNATURE
            args = {} if isinstance(call.args, str) else call.args
            yield chunk({"functionCall": {"name": call.name, "args": args}, **({} if index else signed)})
        if not say.cut:
            read, written = say.tokens or (10, 5)
            usage = {"promptTokenCount": read, "cachedContentTokenCount": say.cached}
            usage |= {"candidatesTokenCount": written - 1, "thoughtsTokenCount": 1}
            pages = {"groundingChunks": [{"web": {"uri": url, "title": title}} for url, title in say.citations.items()]}
            last = {"text": ""} if say.calls else {"text": "", **signed}
            yield chunk(last, finishReason=REASONS[say.finish_reason], groundingMetadata=pages) | {
                "usageMetadata": usage
            }
