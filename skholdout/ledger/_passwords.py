"""Keep the passwords of PostgreSQL URLs out of everything that is shown or saved."""

import re
from typing import TypeVar, cast
from urllib.parse import unquote

A = TypeVar("A")

# Wider than what libpq accepts, because a mistyped URL must not show its password either.
_SCHEME = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_QUERY_START = re.compile(r"\?(?=[\w%]+=)")
_SECRET_PARAMETERS = ("password", "sslpassword", "oauth_client_secret")
_SECRET_START = re.compile(f"[?&](?:{'|'.join(_SECRET_PARAMETERS)})=")

_secrets_by_url: dict[str, dict[str, str]] = {}


def redact(address: A) -> A:
    """Return a PostgreSQL URL without its password, and any other value as it is.

    The password is remembered, so this process can still connect to the URL that is returned.
    """
    if not isinstance(address, str) or not (scheme := _SCHEME.match(address)):
        return address
    rest, secrets = address[scheme.end() :], {}

    # The last "@" before the query ends the password, so that one with an unescaped "@" or "/"
    # goes whole. As in libpq, so does an "@" before the first "/", unless it is in a secret.
    end = _QUERY_START.split(rest, maxsplit=1)[0].rfind("@")
    if end < 0:
        end = _SECRET_START.split(rest.partition("/")[0], maxsplit=1)[0].rfind("@")
    user, colon, password = rest[: max(end, 0)].partition(":")
    if colon:
        secrets["password"] = unquote(password)
        rest = user + rest[end:]

    location, _, query = rest.partition("?")
    kept = []
    for parameter in filter(None, query.split("&")):
        name, _, value = parameter.partition("=")
        if (name := unquote(name).lower()) in _SECRET_PARAMETERS:
            secrets[name] = unquote(value)
        else:
            kept.append(parameter)

    if not secrets:
        return address
    url = scheme.group() + location + ("?" + "&".join(kept) if kept else "")
    _secrets_by_url[url] = secrets
    return cast(A, url)


def remembered_secrets(url: str) -> dict[str, str]:
    """Return the connection parameters that ``redact`` took from this URL in this process."""
    return _secrets_by_url.get(url, {})
