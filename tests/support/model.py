"""An OpenAI-compatible model on loopback that answers from a script."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "SECRET"
TOKENS = 1000


@dataclass
class Fault:
    status: int
    message: str = ""


@dataclass
class Cut:
    """An answer that ran into its limit of tokens."""

    text: str


@dataclass
class Raw:
    """A whole reply."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


class ScriptedModel:
    """Each line of `script` answers one request: a text, JSON, a Fault, a Cut, a Raw, or a function.

    Past its end comes `otherwise`: HTTP 500. Like OpenAI, it refuses a schema that is not strict.
    """

    def __init__(self, *, is_openai=True):
        self.script, self.asked, self.otherwise = [], [], Fault(500)
        self.headers, self._is_openai = [], is_openai
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                is_ours = (self.path, self.headers["Authorization"]) == (
                    "/v1/chat/completions",
                    f"Bearer {KEY}",
                )
                model.headers.append(self.headers)
                reply = _reply(model._line(request) if is_ours else Fault(401))
                # The caller may have been killed meanwhile.
                with contextlib.suppress(ConnectionError):
                    self.send_response(reply.status)
                    for header in reply.headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(json.dumps(reply.body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def environment(self):
        return {
            "CLAWNODE_MODEL__BASE_URL": self.url,
            "CLAWNODE_MODEL__NAME": "scripted",
            "CLAWNODE_MODEL__API_KEY": KEY,
        }

    @property
    def questions(self):
        return [request["messages"][-1]["content"] for request in self.asked]

    def _line(self, request):
        self.asked.append(request)
        if self._is_openai:
            schema = request["response_format"]["json_schema"]["schema"]
            if schema.get("type") != "object" or not is_strict(schema):
                return Fault(400, "it is not strict")
        line = self.script.pop(0) if self.script else self.otherwise
        return line(request) if callable(line) else line


def is_strict(schema):
    properties = schema.get("properties", {})
    if schema.keys() & {"oneOf", "allOf", "default", "discriminator"} or (
        "$ref" in schema and len(schema) > 1
    ):
        return False
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False or schema.get("required") != list(properties)
    ):
        return False
    parts = [*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", [])]
    parts += [schema["items"]] if "items" in schema else []
    return bool(schema.keys() & {"type", "anyOf", "$ref"}) and all(map(is_strict, parts))


def _reply(line):
    if isinstance(line, Raw):
        return line
    if isinstance(line, Fault):
        return Raw(line.status, {"error": {"message": line.message}})
    text = line.text if isinstance(line, Cut) else line if isinstance(line, str) else json.dumps(line)
    choice = {"message": {"content": text}, "finish_reason": "length" if isinstance(line, Cut) else "stop"}
    return Raw(200, {"choices": [choice], "usage": {"total_tokens": TOKENS}})
