"""Who answers, and one structured answer from a model. Each SDK is imported when it is used, as that takes a second."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from yarl import URL

from testrun.api.suggestions import Provider, ProviderName
from testrun.core.text import invalid, one_line
from testrun.suggest import ProviderError, SuggestError

T = TypeVar("T", bound=BaseModel)

MAX_OUTPUT_TOKENS = 16_000
_RETRIES = 1  # by the SDK, after a 429, a 5xx or a timeout
_DEFAULTS: dict[ProviderName, tuple[str, str]] = {
    "openai": ("gpt-5.5", "https://api.openai.com/v1"),
    "anthropic": ("claude-sonnet-5-5", "https://api.anthropic.com"),
}
_CUT_SHORT = f"stopped before the end of its answer, of at most {MAX_OUTPUT_TOKENS} tokens. Ask for less with --limit."


@dataclass(frozen=True)
class Model:
    provider: ProviderName
    name: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    timeout: float

    def ask(self, instructions: str, prompt: str, shape: type[T]) -> T:
        ask: Callable[[Model, str, str, type[T]], T] = _openai if self.provider == "openai" else _anthropic
        try:
            return ask(self, instructions, prompt, shape)
        except ValidationError as error:
            raise self.failure(f"answered in another shape than was asked for: {invalid(error)}.") from None
        except (AttributeError, TypeError, IndexError, json.JSONDecodeError):  # the SDKs take any 200 on trust
            raise self.failure("did not answer as its API does. Check the base URL.") from None

    def failure(self, what: str) -> ProviderError:
        said = one_line(what.replace(self.key, "REDACTED") if len(self.key) > 8 else what, 600)
        return ProviderError(f"{self.provider} ({self.name} at {described(self).url}) {said}")

    def refusal(self, status: int, message: str) -> ProviderError:
        advice = {401: " Check the key.", 404: " Check the model's name and the base URL.", 429: " Try again later."}
        return self.failure(f"answered {status}.{advice.get(status, '')} {message}")


def described(model: Model | None) -> Provider:
    if model is None:
        return Provider(name="offline")
    return Provider(name=model.provider, model=model.name, url=str(URL(model.url).with_user(None).with_query(None)))


def _is_url(text: str) -> bool:
    try:
        return URL(text).scheme in ("http", "https") and bool(URL(text).host)
    except ValueError:
        return False


def choose(name: str | None = None, model: str | None = None, env: Mapping[str, str] = os.environ) -> Model | None:
    """None is the offline provider."""
    keys = {each: env.get(f"{each.upper()}_API_KEY", "").strip("\ufeff \r\n") for each in _DEFAULTS}
    if not (name := name or env.get("TESTRUN_PROVIDER")):
        name = next(filter(keys.get, keys), "offline")
        keyless = [each for each in keys if not keys[each] and env.get(f"{each.upper()}_BASE_URL", "").strip()]
        if keyless and name != "offline":
            raise SuggestError(
                f"{keyless[0].upper()}_BASE_URL and {name.upper()}_API_KEY are for different providers. "
                "Name one with --provider or TESTRUN_PROVIDER."
            )
    name = name.lower()
    if name == "offline":
        if model:
            raise SuggestError("The offline provider has no models. Set a provider's key, or name one with --provider.")
        return None
    if not (provider := next((each for each in _DEFAULTS if each == name), None)):
        raise SuggestError(f"There is no provider {name!r}. There are openai, anthropic and offline.")
    usual_model, usual_url = _DEFAULTS[provider]
    url, timeout = env.get(f"{name.upper()}_BASE_URL", "").strip(), env.get("TESTRUN_MODEL_TIMEOUT") or "120"
    if not (keys[provider] or url):
        raise SuggestError(
            f"The provider {name} needs {name.upper()}_API_KEY, or for a local model {name.upper()}_BASE_URL."
        )
    if not (keys[provider].isascii() and keys[provider].isprintable()):
        raise SuggestError(f"{name.upper()}_API_KEY has characters that no key has.")
    if url and not _is_url(url):
        raise SuggestError(f"{name.upper()}_BASE_URL must be an address that starts with https:// or http://.")
    if not (timeout.replace(".", "", 1).isdecimal() and float(timeout)):
        raise SuggestError("TESTRUN_MODEL_TIMEOUT must be a number of seconds, above 0.")
    model = model or env.get("TESTRUN_MODEL") or usual_model
    return Model(provider, model, url or usual_url, keys[provider] or "none", float(timeout))


def _openai(model: Model, instructions: str, prompt: str, shape: type[T]) -> T:
    import openai

    try:
        with openai.OpenAI(
            api_key=model.key, base_url=model.url, timeout=model.timeout, max_retries=_RETRIES
        ) as client:
            # Chat Completions, because that is what compatible servers have.
            completion = client.chat.completions.parse(
                model=model.name,
                messages=[{"role": "system", "content": instructions}, {"role": "user", "content": prompt}],
                response_format=shape,
                max_completion_tokens=MAX_OUTPUT_TOKENS,
            )
    except openai.LengthFinishReasonError:
        raise model.failure(_CUT_SHORT) from None
    except openai.ContentFilterFinishReasonError:
        raise model.failure("refused: its content filter stopped the answer.") from None
    except openai.APITimeoutError:
        raise model.failure(f"did not answer within {model.timeout:g} s.") from None
    except openai.APIStatusError as error:
        raise model.refusal(error.status_code, error.message) from None
    except openai.APIError as error:
        raise model.failure(f"cannot be reached: {error.__cause__ or error}") from None
    message = completion.choices[0].message
    if message.parsed is None:
        raise model.failure(f"refused: {message.refusal}" if message.refusal else "gave an empty answer.")
    return message.parsed


def _anthropic(model: Model, instructions: str, prompt: str, shape: type[T]) -> T:
    import anthropic

    try:
        with anthropic.Anthropic(
            api_key=model.key, base_url=model.url, timeout=model.timeout, max_retries=_RETRIES
        ) as client:
            # Not parse(), which fails on a refusal or a cut answer before one can tell which it was.
            message = client.messages.create(
                model=model.name,
                system=instructions,
                messages=[{"role": "user", "content": prompt}],
                output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(shape)}},
                max_tokens=MAX_OUTPUT_TOKENS,
            )
    except anthropic.APITimeoutError:
        raise model.failure(f"did not answer within {model.timeout:g} s.") from None
    except anthropic.APIStatusError as error:
        raise model.refusal(error.status_code, error.message) from None
    except anthropic.APIError as error:
        raise model.failure(f"cannot be reached: {error.__cause__ or error}") from None
    text = "".join(block.text for block in message.content if block.type == "text")
    if message.stop_reason == "refusal":
        raise model.failure(
            f"refused: {(message.stop_details and message.stop_details.explanation) or text or 'no reason given.'}"
        )
    if message.stop_reason in ("max_tokens", "model_context_window_exceeded"):
        raise model.failure(_CUT_SHORT)
    return shape.model_validate_json(text)
