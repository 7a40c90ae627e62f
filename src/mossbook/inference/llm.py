"""The language model that a person chose: an OpenAI-compatible server, Anthropic's API or a program."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import httpx2

from mossbook.core import endpoints
from mossbook.core.errors import InvalidInput, ModelError, shown
from mossbook.core.files import decode, private_folder
from mossbook.inference.protocols import Busy
from mossbook.text.display import one_line
from mossbook.text.prompt_tags import OWN_PROMPT
from mossbook.text.secrets import redact, without_private

SECONDS = 180.0

_CONNECT_SECONDS = 5.0
_ANSWER_BYTES = 1_000_000
_ANSWER_TOKENS = 2_000
_ECHO_WORDS = 3


class Prompt(NamedTuple):
    instructions: str
    material: str
    schema: Mapping[str, Any]  # of the answer, for servers that can hold a model to one


class Nonsense(ModelError):
    """The model answered, but not what it was asked. It may do better with another text."""

    def __init__(self, cause: str, remedy: str = "If that goes on, choose a more capable one.") -> None:
        super().__init__(f"The language model {cause}. {remedy}")


def object_in(answer: str, key: str) -> Any:
    """The value of `key` in an answer's JSON, which models put after thoughts, in prose or in fences."""
    text = answer.rpartition("</think>")[2]
    for opening in list(re.finditer(r'\{\s*+"', text))[:50]:
        with suppress(ValueError, RecursionError):
            found = json.JSONDecoder(strict=False).raw_decode(text, opening.start())[0]
            if key in found:
                return found[key]
    raise Nonsense("did not answer with the JSON that it was asked for")


class Server:
    def __init__(self, model: str, url: str, key_variable: str) -> None:
        if not model or not url:
            raise ModelError("A language model needs both `llm` and `llm_url`, or `llm_command`. Set them.")
        given = endpoints.address(url, "llm_url")
        path = given.path.rstrip("/")
        self._is_anthropic = given.host == "api.anthropic.com" or path.endswith("/messages")
        if self._is_anthropic:
            path = f"{path.removesuffix('/messages') or '/v1'}/messages"
        else:
            path = f"{path.removesuffix('/chat/completions') or '/v1'}/chat/completions"
        self._model, self._url = model, given.copy_with(path=path)
        self._route = endpoints.Route(self._url)
        self.name = f"{one_line(model, 80)} at {endpoints.without_secrets(self._url)}"
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        if key_variable and not (self._key and self._key.isascii() and self._key.isprintable()):
            raise ModelError(
                "The variable that the setting `llm_key_env` names is not set to a key. "
                "Set it where the agent host starts Mossbook."
            )

    def ask(self, prompt: Prompt) -> str:
        material = _fit_to_send(prompt.material, self._secrets())
        said = {"role": "user", "content": material}
        if self._is_anthropic:
            request: dict[str, Any] = {"system": prompt.instructions, "messages": [said]}
            status, wait, body = self._post({**request, "max_tokens": _ANSWER_TOKENS})
        else:
            request = {"messages": [{"role": "system", "content": prompt.instructions}, said]}
            shape = {"type": "json_schema", "json_schema": {"name": "answer", "schema": prompt.schema}}
            extras = {"temperature": 0, "max_tokens": _ANSWER_TOKENS, "response_format": shape}
            status, wait, body = self._post(request | extras)
            if status in (400, 422):  # each of the extras is refused by some server or model
                status, wait, body = self._post(request)
        if status != 200:
            raise self._refusal(
                status, wait, _quoted(body.decode(errors="replace"), material, self._secrets())
            )
        try:
            answer = json.loads(body)
            text = (answer if self._is_anthropic else answer["choices"][0]["message"])["content"] or ""
            if isinstance(text, list):  # Mistral's reasoning models answer in blocks too
                text = "".join(each["text"] for each in text if each["type"] == "text")
            return _hidden(text + "", self._secrets())
        except (ValueError, LookupError, TypeError, RecursionError):
            # Gateways report a failure of the provider behind them with HTTP 200.
            complaint = body.decode(errors="replace") if b'"error"' in body[:200] else ""
            cause = f"does not answer as a chat API does{_quoted(complaint, material, self._secrets())}"
            raise self._failure(cause, "Check `llm_url`.") from None

    def _post(self, request: dict[str, Any]) -> tuple[int, float, bytes]:
        headers = {"Content-Type": "application/json"}
        if self._is_anthropic:
            headers["anthropic-version"] = "2023-06-01"
        if self._key:
            headers |= (
                {"x-api-key": self._key} if self._is_anthropic else {"Authorization": f"Bearer {self._key}"}
            )
        content = json.dumps({"model": self._model, **request}).encode()
        timeout = httpx2.Timeout(SECONDS, connect=_CONNECT_SECONDS)
        deadline, body = time.monotonic() + SECONDS, bytearray()
        try:
            with (
                self._route.client(headers) as client,
                client.stream("POST", self._url, content=content, timeout=timeout) as response,
            ):
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > _ANSWER_BYTES:
                        raise self._failure(f"sent over {_ANSWER_BYTES:,} bytes", "Check `llm_url`.")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("")
        except httpx2.ReadTimeout:
            raise self._failure(f"took over {SECONDS:g} seconds", "Choose a faster model.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            usual = type(error).__name__, "Check `llm_url` and that the server is running."
            cause, remedy = self._route.obstacle(error) or usual
            raise self._failure(f"cannot be reached ({cause})", remedy) from None
        return response.status_code, endpoints.asked_wait(response.headers, bytes(body)) or 0, bytes(body)

    def _secrets(self) -> list[str]:
        return [self._key, self._url.password or "", *self._url.params.values()]

    def _refusal(self, status: int, wait: float, quote: str) -> ModelError:
        if obstacle := self._route.obstacle(status):
            return self._failure(f"cannot be reached ({obstacle[0]})", obstacle[1])
        if status in (401, 403):  # these answers often quote part of the key
            remedy = f"Check the key that `llm_key_env` names{self._route.doubt}."
            return self._failure(f"refused access (HTTP {status})", remedy)
        if status < 400:
            return self._failure(f"answered HTTP {status}", "Set `llm_url` to the final address.")
        if status == 429 or status >= 500:
            state = "is rate-limited" if status == 429 else "is not available"
            failure = self._failure(
                f"{state} (HTTP {status}){quote}", "If that lasts, check with its provider."
            )
            return Busy(str(failure), wait)
        if status in (400, 413, 422):  # as when this text is over its context, or is stopped by a filter
            remedy = "Check `llm` and `llm_url`, and the size of the model's context."
            return Nonsense(f"{self.name} answered HTTP {status}{quote}", remedy)
        return self._failure(f"answered HTTP {status}{quote}", "Check `llm` and `llm_url`.")

    def _failure(self, cause: str, remedy: str) -> ModelError:
        return ModelError(f"The language model {self.name} {cause}. {remedy}")


class Command:
    """It runs in a folder of its own, so that an agent finds no project there to read or change."""

    def __init__(self, line: str, folder: Path) -> None:
        try:
            words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line) or [""]
        except ValueError:
            raise ModelError("`llm_command` has a quotation mark that is not closed. Close it.") from None
        if "=" in words[0] or {"|", "||", "&&", ";", "<", ">"}.intersection(words):
            raise ModelError("`llm_command` runs without a shell. Put variables and pipes in a script.")
        found = shutil.which(os.path.expanduser(words[0]))  # noqa: PTH111 - Path would drop "./"
        if not found:
            raise ModelError(
                f"`llm_command` names {shown(words[0])}, which is no program. Give its full path."
            )
        self._words, self._folder = [str(Path(found).absolute()), *words[1:]], folder
        self.name = f"the program {Path(found).name}"  # its arguments may hold a key

    def ask(self, prompt: Prompt) -> str:
        secrets = [each for name, each in os.environ.items() if re.search("KEY|TOKEN|SECRET|PASSWORD", name)]
        material = _fit_to_send(prompt.material, secrets)
        try:
            folder = private_folder(self._folder)
            with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
                given.write(f"{OWN_PROMPT}\n\n{prompt.instructions}\n\n{material}\n".encode(errors="replace"))
                given.seek(0)
                with self._running(folder, given, output, errors) as process:
                    self._wait(process, output, errors)
                output.seek(0)
                errors.seek(0)
                answer, complaint = output.read(_ANSWER_BYTES), errors.read(_ANSWER_BYTES)
        except (OSError, ValueError) as error:
            raise self._failure(f"cannot be run ({getattr(error, 'strerror', 'a bad argument')})") from None
        if process.returncode:
            last = (complaint.strip() or answer.strip()).decode(errors="replace").rpartition("\n")[2]
            arguments = [each.rpartition("=")[2] for each in self._words[1:]]
            raise self._failure(
                f"ended with {process.returncode}{_quoted(last, material, secrets + arguments)}"
            )
        try:
            return _hidden(decode(answer, "its answer"), secrets)
        except InvalidInput:
            raise Nonsense("printed something other than text") from None

    @contextmanager
    def _running(self, folder: Path, *files: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
        process = subprocess.Popen(
            self._words,
            stdin=files[0],
            stdout=files[1],
            stderr=files[2],
            cwd=folder,
            env={**os.environ, "MOSSBOOK_HOOKS": "off", "PWD": str(folder)},
            start_new_session=True,
        )
        reaper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")), str(process.pid)]
        try:
            with subprocess.Popen(
                reaper, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
            ):
                yield process
        finally:
            process.kill()
            process.wait()

    def _wait(self, process: subprocess.Popen[bytes], *files: IO[bytes]) -> None:
        deadline = time.monotonic() + SECONDS
        while process.returncode is None:
            if time.monotonic() > deadline:
                raise self._failure(f"took over {SECONDS:g} seconds, and was ended")
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            if any(os.fstat(each.fileno()).st_size > _ANSWER_BYTES for each in files):
                raise self._failure(f"printed over {_ANSWER_BYTES:,} bytes")

    def _failure(self, cause: str) -> ModelError:
        return ModelError(f"The language model, {self.name}, {cause}. Try `llm_command` in a terminal.")


def _hidden(text: str, secrets: list[str]) -> str:
    for secret in (each for each in secrets if len(each) >= 8):
        escaped = json.dumps(secret)[1:-1]
        for form in (secret, escaped, escaped.replace("/", "\\/")):
            text = text.replace(form, "[REDACTED:key]")
    return text


def _fit_to_send(text: str, secrets: list[str]) -> str:
    """Callers have redacted it. This is the one way out, so it is done again."""
    return redact(_hidden(without_private(text), secrets))[0]


def _quoted(complaint: str, sent: str, secrets: list[str]) -> str:
    """A failure is written down, so a complaint that repeats what was sent is left out."""
    quote = one_line(_fit_to_send(complaint[:5_000], secrets), 200)
    words, known = re.findall(r"\w+", re.sub(r"\\[nrt]", " ", quote)), " ".join(re.findall(r"\w+", sent))
    runs = (" ".join(words[at : at + _ECHO_WORDS]) for at in range(len(words) - _ECHO_WORDS + 1))
    return f": {quote}" if quote and not any(run in known for run in runs) else ""
