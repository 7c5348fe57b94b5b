"""Which schema holds the ledger of a URL. The answer must be the same for every role.

PostgreSQL's own lookup is not: by default it prefers the schema that has the role's name, and it
passes over schemas that the role may not use. The catalogue shows them all to every role.
"""

import os
import re

from skholdout.ledger._postgres_session import PostgresSession

_MARK = "The skholdout ledger of the URLs that name no schema."

# A ledger is shared if a URL that names no schema made it, or may have before there were marks.
_LEDGERS = f"""
    SELECT nspname, quote_ident(nspname), has_schema_privilege(n.oid, 'USAGE'),
        obj_description(c.oid, 'pg_class') = '{_MARK}'
        OR nspname = 'public' OR nspname IN (SELECT rolname FROM pg_roles)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = 'skholdout_version' AND relkind = 'r' AND relpersistence <> 't'
    ORDER BY nspname"""
_PATHS_OF_ROLES = """
    SELECT substr(setting, 13) FROM pg_db_role_setting, unnest(setconfig) setting
    WHERE setting LIKE 'search_path=%'
    AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))"""


def find_schema(session: PostgresSession) -> str | None:
    """Return the quoted name of the ledger's schema, or None if there is no ledger yet."""
    names, is_fixed = _search_path(session)
    if not is_fixed:
        names += [name for (path,) in session.execute(_PATHS_OF_ROLES) for name in _names_in(path)]
    usable = {
        quoted: may_use
        for name, quoted, may_use, is_shared in session.execute(_LEDGERS)
        if name in names or (is_shared and not is_fixed)
    }
    if len(usable) > 1:
        raise session.fault(
            f"the URL could mean the ledger of any of the schemas {', '.join(usable)}",
            "Name one by adding options=-csearch_path%3DSCHEMA to the URL's query. An account that "
            "is in several of them has been spent in each, and none holds its whole history.",
        )
    for schema, may_use in usable.items():
        if not may_use:
            raise session.fault(
                f"it is in the schema {schema}, which this role may not use",
                f"To share it, its owner runs: GRANT USAGE ON SCHEMA {schema} TO role; GRANT "
                f"SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA {schema} TO role. For a separate "
                "ledger, add options=-csearch_path%3DSCHEMA to the URL's query.",
            )
        return schema
    return None


def claim_new_ledger(session: PostgresSession) -> None:
    """Let every role find the tables that this transaction has made, or refuse them."""
    if not ({"dbname", "user", "service"} & set(session.parameters) or "PGDATABASE" in os.environ):
        raise session.fault(
            "the URL names no database, so each role would get a ledger in a database of its own",
            "Add the database's name, as in postgresql://host/database.",
        )
    if not _search_path(session)[1]:
        session.execute(f"COMMENT ON TABLE skholdout_version IS '{_MARK}'")


def _search_path(session: PostgresSession) -> tuple[list[str], bool]:
    """Return the schemas that the connection began with, and whether the URL alone chose them."""
    ((path, source),) = session.execute(
        "SELECT setting, source FROM pg_settings WHERE name = 'search_path'"
    )
    names = _names_in(path)
    # A pooler may drop the URL's options, and PGOPTIONS may supply others.
    is_named = re.search("search.path", session.parameters.get("options", ""), re.IGNORECASE)
    return names, bool(is_named) and source in ("client", "session") and "$user" not in names


def _names_in(path: str) -> list[str]:
    names = re.findall(r'"((?:[^"]|"")*)"|([^\s,"]+)', path)
    # PostgreSQL folds only ASCII letters, as bytes do.
    return [quoted.replace('""', '"') or plain.encode().lower().decode() for quoted, plain in names]
