import json

from agentpark.testing import Request, ScriptedModel


def require(condition, complaint):
    if not condition:
        raise ValueError(complaint)


def only(body, fields):
    require(not (unknown := set(body) - set(fields.split())), f"unknown fields: {unknown}")


def check_schema(schema, *, references=True):
    text = json.dumps(schema)
    require(schema.get("type") == "object" and "properties" in schema, "a tool's schema must be an object")
    require(not {"anyOf", "oneOf", "allOf"} & set(schema), "no union may stand at a schema's top")
    require('"$schema"' not in text and (references or '"$ref"' not in text), "unsupported schema keyword")


def arguments(call):
    return call.args if isinstance(call.args, str) else json.dumps(call.args)


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def calling(id, name, args):
    return {"id": id, "function": {"name": name, "arguments": args if isinstance(args, str) else json.dumps(args)}}


class VendorRequest(Request):
    """`messages` are in Chat Completions form whatever the protocol, so one test reads them all."""

    def check(self):
        try:
            self.refuse_what_the_service_does()
            Request({"model": "m", "stream": True, "messages": self.messages}, {}).check()
        except (KeyError, TypeError, IndexError) as error:
            raise ValueError(f"the body is malformed: {error!r}") from None


class Vendor(ScriptedModel):
    settings = ""
    model = "scripted"
    routes = {}

    def __init__(self, script=None, **options):
        super().__init__(script, **{"api_key": "its-own-key", **options})
        self.issued = {}  # reasoning state, by the id of the call that it came with

    def install(self, park=None, id="vendor", *, model=None, more=""):
        path = super().install(park, id)
        text = path.read_text().replace('type = "openai"', self.settings)
        path.write_text(text.replace('"scripted"', f'"{model or self.model}"') + more)
        return path

    def request_at(self, path, body, headers):
        kind = next((kind for ending, kind in self.routes.items() if path.endswith(ending)), None)
        if request := kind and kind(body, headers):
            request.server, request.path = self, path
        return request

    def listing(self):
        return {"data": [{"id": self.model, "max_input_tokens": 9000}, {"id": "other"}]}
