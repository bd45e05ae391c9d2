"""A service's error, as a ProviderError that says what to do and whether to try again."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentpark.core.errors import ProviderError

# OpenAI's, Ark's and Zhipu's codes for a spent account, which come as 429 just as a passing rate limit does.
_SPENT = {"insufficient_quota", "SetLimitExceeded", "AccountQuotaExceeded", "AccountOverdueError", "1113", "1304"}
_SPENT |= {"1308", "1309", "1310", "1311"}
_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|prompt (is )?too long|input token count|^1261\b", re.IGNORECASE
)
_REFUSED = re.compile(r"invalid_|SensitiveContent|content_filter|_policy|^1301\b|^121\d\b|^1261\b")
_STATUS_OF_KIND = {"authentication_error": 401, "permission_error": 403, "not_found_error": 404, "billing_error": 402}


class AccountSpent(ProviderError):
    """The account has no credit or quota left."""


def not_a_reply(provider: str, sent: str) -> ProviderError:
    what = f"Provider '{provider}' sent something that is not a chat reply: {sent[:200]!r}."
    return ProviderError(f"{what} Try again, or check its base_url.", retryable=True)


def service_error(
    provider: str,
    body: Any,
    status: int | None = None,
    headers: Mapping[str, str] | None = None,
    key_variable: str | None = None,
) -> ProviderError:
    """`status` is None for an error inside a stream."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict):
        error = error.get("error") or error
    if not isinstance(error, dict):
        error = {"message": error}
    said = " ".join(str(error.get("message") or error.get("detail") or error.get("code") or "no reason").split())
    code, kind = str(error.get("code")), str(error.get("type"))
    what = f"answered HTTP {status}" if status else "failed in mid-reply"
    if status is None and kind in _STATUS_OF_KIND:
        status = _STATUS_OF_KIND[kind]
    elif status is None:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 400 if _REFUSED.search(f"{code} {kind}") else 500

    details = str(error.get("details", ""))  # Gemini's
    retryable, kind_of_error = False, ProviderError
    file = f"providers/{provider}.toml"
    if status == 402 or {code, kind} & _SPENT or "credit balance is too low" in said or "PerDay" in details:
        kind_of_error = AccountSpent
        advice = "Add credit to the account, or use another provider."
    elif status in (401, 403) or "API_KEY_INVALID" in details:
        advice = f"Check the key in {key_variable}." if key_variable else f"Name a key with api_key_env in {file}."
    elif status == 404 or code == "1211":
        advice = f"Check model and base_url in {file}."
    elif status == 413 or _TOO_LONG.search(f"{code} {said}"):
        advice = "Send less input or history, or use a model with a larger context."
    elif status in (408, 409, 429) or status >= 500:
        retryable, advice = True, "Try again later."
    else:
        advice = f"Check the input, the agent's settings and {file}."
    message = f"Provider '{provider}' {what}: {said[:600].rstrip('.')}. {advice}"
    delay = re.search(r"retryDelay': '(\d+(?:\.\d+)?)s", details)
    wait = float(delay[1]) if delay else _retry_after(headers or {})
    return kind_of_error(message, retryable=retryable, retry_after=wait if retryable else None)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
