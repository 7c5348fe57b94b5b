"""Keep the secrets of PostgreSQL URLs out of everything that is shown or saved."""

import re
from typing import TypeVar, cast
from urllib.parse import quote, unquote

A = TypeVar("A")

# Wider than what libpq accepts, because a mistyped URL must not show its password either.
_SCHEME = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_QUERY_START = re.compile(r"\?(?=[\w%]+=)")
_HARMLESS = re.compile(
    "host|hostaddr|port|dbname|user|service|passfile|connect_timeout|client_encoding"
    "|(fallback_)?application_name|keepalives(_idle|_interval|_count)?|tcp_user_timeout"
    "|ssl(mode|cert|key|rootcert|crl|crldir|sni|negotiation|certmode|_m(in|ax)_protocol_version)"
    "|gssencmode|krbsrvname|channel_binding|require_auth|target_session_attrs|load_balance_hosts"
)
# A setting with a dot in its name is an application's own, and may hold anything.
_SERVER_SETTING = re.compile(r"(?<!\S)(-c\s*|--)[\w-]+=(\\.|[^\s=\\])+(?!\S)")
_SECRET_START = re.compile(r"[?&]\w*(password|secret)=")

_secrets_by_url: dict[str, dict[str, str]] = {}


def redact(address: A) -> A:
    """Return a PostgreSQL URL with only its harmless parameters, and any other value as it is.

    The rest is remembered, so this process can still connect to the URL that is returned.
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
        name, value = unquote(name).lower(), unquote(value)
        if _HARMLESS.fullmatch(name):
            kept.append(parameter)
        elif name == "options":
            settings = " ".join(found[0] for found in _SERVER_SETTING.finditer(value))
            if settings.split() == value.split():
                kept.append(parameter)
            else:
                kept += [f"options={quote(settings)}"] * bool(settings)
                secrets[name] = value
        else:
            secrets[name] = value

    if not secrets:
        return address
    url = scheme.group() + location + ("?" + "&".join(kept) if kept else "")
    _secrets_by_url[url] = secrets
    return cast(A, url)


def remembered_secrets(url: str) -> dict[str, str]:
    """Return the connection parameters that ``redact`` took from this URL in this process."""
    return _secrets_by_url.get(url, {})
