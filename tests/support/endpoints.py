"""Stand-ins for the services that people use, with their habits. They answer from a question's schema."""

import json
import re
import threading
import time
from dataclasses import dataclass, field

from tests.support.model import Raw, ScriptedModel, is_strict

# A minute of a rate limit.
MINUTE_S = 0.2


def error(status, message, headers=None, **more):
    return Raw(status, {"error": {"message": message, **more}}, headers or {})


def completion(content, usage=None, finish="stop"):
    return Raw(200, {"choices": [{"message": {"content": content}, "finish_reason": finish}], "usage": usage})


def prompt_of(request):
    return "".join(one["content"] for one in request["messages"])


def format_of(request):
    return request.get("response_format", {}).get("type")


def sent_schema(request):
    if format_of(request) == "json_schema":
        return request["response_format"]["json_schema"]["schema"]
    return json.loads(request["messages"][0]["content"].rpartition("\n")[2])


def filled(node, root, given, name=""):
    """A value that fits. `given` has a function for each field that needs sense."""
    if name in given:
        return given[name]()
    if "$ref" in node:
        return filled(root["$defs"][node["$ref"].rpartition("/")[2]], root, given)
    if "enum" in node:
        return node["enum"][0]
    if choices := node.get("anyOf"):
        is_optional = {"type": "null"} in choices and choices[0].get("type") != "integer"
        return None if is_optional else filled(choices[0], root, given)
    stated = re.search(r"at least (\d+) item", node.get("description", ""))
    count = max(1, node.get("minItems", int(stated[1]) if stated else 0))
    match node["type"]:
        case "object":
            return {key: filled(part, root, given, key) for key, part in node["properties"].items()}
        case "array":
            return [filled(node["items"], root, given) for _ in range(count)]
        case "string":
            return given["*"]()
        case kind:
            return {"integer": min(7, node.get("maximum", 7)), "number": 0.9, "boolean": True}[kind]


@dataclass
class Service:
    """It takes everything, and counts four characters as a token."""

    # Gives, for a request, the functions that `filled` needs.
    sense: object = None
    charged: int = 0
    refused: list = field(default_factory=list)
    thinking_tokens = 0

    def __post_init__(self):
        self._lock = threading.Lock()
        self.server = ScriptedModel(is_openai=False)
        self.server.otherwise = self._reply

    def refusal(self, request):
        return None

    def answer(self, request, text, usage):
        return completion(text, usage)

    def read_tokens(self, request):
        return len(prompt_of(request)) // 4

    def _reply(self, request):
        with self._lock:
            if refusal := self.refusal(request):
                self.refused.append(refusal.status)
                return refusal
            schema = sent_schema(request)
            text = json.dumps(filled(schema, schema, self.sense(request)))
            read, written = self.read_tokens(request), len(text) // 4 + self.thinking_tokens
            self.charged += read + written
            usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
            return self.answer(request, text, usage)


class OpenAiReasoning(Service):
    thinking_tokens = 2000

    def refusal(self, request):
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request.get("temperature", 1) != 1:
            return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        if not is_strict(sent_schema(request)):
            return error(400, "Invalid schema for response_format 'answer': In context=(), it is not strict.")
        return None


class AnthropicNewest(Service):
    def refusal(self, request):
        return error(400, "`temperature` is deprecated for this model.") if "temperature" in request else None


class AnthropicStructured(Service):
    def refusal(self, request):
        bound = r'"(minimum|maximum|maxItems)": \d|"(minItems)": (?![01]\b)'
        if found := re.search(bound, json.dumps(request.get("response_format"))):
            return error(400, f"output_format.schema: property '{found[1] or found[2]}' is not supported")
        return None


class DeepSeek(Service):
    message = "This response_format type is unavailable now"

    def refusal(self, request):
        if format_of(request) == "json_schema":
            return error(400, self.message)
        if format_of(request) == "json_object" and "json" not in prompt_of(request).lower():
            return error(400, "Prompt must contain the word 'json' in some form to use 'response_format'.")
        return None


class Groq(DeepSeek):
    message = "This model does not support response format `json_schema`."
    used, resets_at = 0, 0

    def refusal(self, request):
        if refusal := super().refusal(request):
            return refusal
        wanted = self.read_tokens(request) + request.get("max_tokens", 0)
        if wanted > 8000:
            return error(413, f"Request too large on tokens per minute (TPM): Limit 8000, Requested {wanted}")
        if (now := time.monotonic()) >= self.resets_at:
            self.used, self.resets_at = 0, now + MINUTE_S
        if self.used + wanted > 8000:
            message = f"Rate limit reached (TPM): Limit 8000, Used {self.used}, Requested {wanted}."
            return error(429, message, {"Retry-After": f"{self.resets_at - now + 0.001:.3f}"})
        self.used += wanted
        return None


class Gemini(Service):
    thinking_tokens = 3000

    def answer(self, request, text, usage):
        usage["completion_tokens"] -= self.thinking_tokens
        if request.get("max_tokens", request.get("max_completion_tokens", 10**6)) <= self.thinking_tokens:
            return completion(None, usage, "length")
        return completion(text, usage)


class ThinkingAloud(Service):
    thinking_tokens = 900

    def answer(self, request, text, usage):
        return completion(f'<think>Perhaps {{"draft": 1}}? No.</think>\n\n{text}', usage)


class Ollama(Service):
    """It keeps half its context of a prompt that is too long, and then answers with noughts."""

    def read_tokens(self, request):
        return tokens if (tokens := super().read_tokens(request)) <= 4096 else 2050

    def answer(self, request, text, usage):
        is_cut = super().read_tokens(request) > 4096
        return completion(text.replace(": 7", ": 0") if is_cut else text, usage)


class OpenRouter(Service):
    def refusal(self, request):
        if len(self.refused) < 1:
            return Raw(200, {"error": {"code": 502, "message": "Provider returned error"}})
        return None


class ByTheMinute(Service):
    """It takes three requests a minute, and bans a caller who keeps coming before its time."""

    taken, resets_at, early = 0, 0, 0

    def refusal(self, request):
        if (now := time.monotonic()) >= self.resets_at:
            self.taken, self.resets_at, self.early = 0, now + MINUTE_S, 0
        if self.taken < 3:
            self.taken += 1
            return None
        self.early += 1
        if self.early > 8:
            return error(403, "You have been banned")
        return error(429, "Slow down", {"Retry-After": f"{self.resets_at - now + 0.001:.3f}"})


SERVICES = [
    *(OpenAiReasoning, AnthropicNewest, AnthropicStructured, DeepSeek, Groq),
    *(Gemini, ThinkingAloud, Ollama, OpenRouter, ByTheMinute),
]
