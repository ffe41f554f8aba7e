"""Connecting to the database that the settings name, with errors that never show its password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, quote_plus

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from gatekeeper.errors import UnavailableError, UsageError

_EXAMPLE = "postgresql://USER:PASSWORD@HOST/DATABASE"
_POSTGRES_DRIVERS = ("psycopg", "psycopg2", "pg8000")
_PACKAGES = {"psycopg": "psycopg[binary]", "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_CONNECT_SECONDS = "10"


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    """Raises UsageError for a wrong address, and UnavailableError for whatever the database refuses."""
    url = _parsed(address.strip())
    try:
        with _engine(url).connect() as connection:
            yield connection
    except (SQLAlchemyError, OSError) as fault:
        cause = _without_secrets(str(getattr(fault, "orig", None) or fault), url)
        raise UnavailableError(f"can't read the database that database_url names: {cause}") from None


def _parsed(address: str) -> URL:
    if not address:
        raise UsageError(f"database_url is not set: set GATEKEEPER_DATABASE_URL to a URL such as {_EXAMPLE}")
    try:
        url = make_url(re.sub(r"^postgres(?=[:+])", "postgresql", address))
    except (ArgumentError, ValueError):
        raise UsageError(f"database_url must be a URL such as {_EXAMPLE}, or sqlite:///FILE") from None
    if url.password and "@" in address.partition("://")[2].partition(":")[2].partition("@")[2]:
        # The rest of the password would be taken for the host, and be quoted in an error.
        raise UsageError("database_url has more than one @ after its user; write an @ in a password as %40")
    if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        # To connect would create it.
        raise UsageError(f"database_url names the SQLite file {url.database or ''!r}, which doesn't exist")
    if url.drivername == "postgresql":  # SQLAlchemy's own choice differs by version, and may not be installed.
        url = url.set(drivername=f"postgresql+{next(filter(find_spec, _POSTGRES_DRIVERS), _POSTGRES_DRIVERS[0])}")
    if url.drivername.startswith("postgresql+psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": _CONNECT_SECONDS})
    return url


def _engine(url: URL) -> Engine:
    try:
        if url.get_dialect().is_async:
            raise UsageError(f"database_url names an asyncio driver; write it as {url.get_backend_name()}://...")
        return create_engine(url, poolclass=NullPool)
    except NoSuchModuleError:
        raise UsageError(f"database_url: SQLAlchemy has no dialect {url.drivername}; install one for it") from None
    except ImportError as fault:
        package = _PACKAGES.get(fault.name or "", fault.name or url.get_driver_name())
        raise UsageError(f'database_url needs a driver for {url.get_backend_name()}: pip install "{package}"') from None
    except (ArgumentError, ValueError, TypeError) as fault:
        raise UsageError(f"database_url is wrong: {_without_secrets(str(fault), url)}") from None


def _without_secrets(text: str, url: URL) -> str:
    options = (each for name, values in url.normalized_query.items() if _SECRET_OPTION.search(name) for each in values)
    for secret in sorted(filter(None, (url.password, *options)), key=len, reverse=True):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(spelling, "***")
    return " ".join(text.split())[:400]
