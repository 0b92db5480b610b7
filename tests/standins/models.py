"""Stand-ins for OpenAI's Chat Completions and Anthropic's Messages. A request that either would reject is a violation.

Requests are checked against the parameter types in the SDKs, which are generated from each API's description.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jsonschema
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

KEY = "stand-in-key-0123456789"
MAX_OUTPUT_TOKENS = 64_000
CONTEXT_TOKENS = 200_000
REFUSE, TRUNCATE, HANG, NOT_THE_API = "refuse", "truncate", "hang", "not the API"


@dataclass
class Raw:
    """Text that need not fit the schema, as a local model may give."""

    text: str


class RejectedError(Exception):
    pass


def _require(holds, what, status=400):
    if not holds:
        raise RejectedError(status, what)


def _schemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for each in (*inner, *filter(None, [schema.get("items")])):
        yield from _schemas(each)


class _Provider:
    """Answers with what `will` was given, in order: an object, a function of the prompt, a status, or a fault."""

    def __init__(self):
        self.requests, self.violations = [], []
        self._answers, self._over = deque(), threading.Event()

    def will(self, *answers):
        self._answers.extend(answers)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    @property
    def env(self):
        return {f"{self.name.upper()}_API_KEY": KEY, f"{self.name.upper()}_BASE_URL": self.url}

    def __enter__(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if answer := provider._answer(self.path, self.headers, body):
                    self.send_response(answer[0])
                    self.send_header("Content-Type", "text/html" if answer[1] == NOT_THE_API else "application/json")
                    self.send_header("Retry-After-Ms", "10")
                    self.end_headers()
                    self.wfile.write(json.dumps(answer[1]).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.root}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, headers, body):
        if (key := self._key(headers)) != KEY:
            return 401, self._error(401, f"Incorrect API key provided: {key}")
        try:
            _require(path == self.path, f"no such path: {path}", 404)
            self.requests.append(request := json.loads(body))
            _require(request.keys() <= self.parameters.__annotations__.keys(), "an unknown parameter")
            _require(request.get("model") and request.get("messages"), "model and messages are required")
            schema, most = self._checked(request, headers)
            _require(0 < most <= MAX_OUTPUT_TOKENS, "too many output tokens")
            _require(len(body) / 2 + most <= CONTEXT_TOKENS, "the prompt is too long")
            _require(schema.get("type") == "object", "the schema's root must be an object")
            for each in _schemas(schema):
                _require("properties" not in each or each.get("additionalProperties") is False, "an open object")
            _require(self._answers, "the test expected no more requests")
            answer = self._answers.popleft()
            answer = answer(json.loads(request["messages"][-1]["content"])) if callable(answer) else answer
            if isinstance(answer, dict):
                _require(jsonschema.Draft202012Validator(schema).is_valid(answer), "the answer breaks the schema")
                answer = Raw(json.dumps(answer))
        except RejectedError as error:
            self.violations.append(error.args)
            return error.args[0], self._error(*error.args)
        if answer == HANG:
            self._over.wait(30)
            return None
        if isinstance(answer, int):
            return answer, self._error(answer, "Not now.")
        return 200, answer if answer == NOT_THE_API else self._message(request["model"], answer)


class OpenAI(_Provider):
    name, root, path, parameters = "openai", "/v1", "/v1/chat/completions", CompletionCreateParamsNonStreaming

    def _key(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    def _checked(self, request, headers):
        _require("max_tokens" not in request, "reasoning models take max_completion_tokens")
        _require({each["role"] for each in request["messages"]} <= {"system", "developer", "user", "assistant"}, "role")
        wanted = request.get("response_format", {})
        _require(wanted.get("type") == "json_schema" and wanted["json_schema"].get("strict"), "not structured output")
        _require(0 < len(wanted["json_schema"].get("name", "")) <= 64, "the schema needs a name")
        for each in _schemas(schema := wanted["json_schema"]["schema"]):
            _require(set(each.get("required", ())) == set(each.get("properties", ())), "every field must be required")
        return schema, request.get("max_completion_tokens", MAX_OUTPUT_TOKENS)

    def _error(self, status, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    def _message(self, model, answer):
        content = answer.text if isinstance(answer, Raw) else '{"summary": "Th' if answer == TRUNCATE else None
        message = {"role": "assistant", "content": content, "refusal": "I cannot help." if answer == REFUSE else None}
        choice = {"index": 0, "message": message, "finish_reason": "length" if answer == TRUNCATE else "stop"}
        return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice]}


class Anthropic(_Provider):
    name, root, path, parameters = "anthropic", "", "/v1/messages", MessageCreateParamsNonStreaming

    def _key(self, headers):
        return headers.get("X-Api-Key") or headers.get("Authorization", "").removeprefix("Bearer ")

    def _checked(self, request, headers):
        _require(headers.get("Anthropic-Version"), "anthropic-version is required")
        _require({each["role"] for each in request["messages"]} <= {"user", "assistant"}, "system is a parameter")
        wanted = request.get("output_config", {}).get("format", {})
        _require(wanted.keys() == {"type", "schema"} and wanted["type"] == "json_schema", "not structured output")
        for each in _schemas(wanted["schema"]):
            _require(not each.keys() & {"minimum", "maximum", "minLength", "maxLength", "maxItems"}, "a constraint")
        return wanted["schema"], request.get("max_tokens", 0)

    def _error(self, status, message):
        kind = {401: "authentication_error", 429: "rate_limit_error", 500: "api_error"}
        return {"type": "error", "error": {"type": kind.get(status, "invalid_request_error"), "message": message}}

    def _message(self, model, answer):
        text = answer.text if isinstance(answer, Raw) else '{"summary": "Th'
        stop = "refusal" if answer == REFUSE else "max_tokens" if answer == TRUNCATE else "end_turn"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "thinking", "thinking": "", "signature": "x"}, {"type": "text", "text": text}],
            "stop_reason": stop,
            "stop_details": {"type": "refusal", "explanation": "I cannot help."} if answer == REFUSE else None,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
