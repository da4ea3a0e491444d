"""Parse Postgres URLs with libpq, after rewriting the spellings that only SQLAlchemy accepts."""

import re
from urllib.parse import quote, unquote

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL

from inkstar.errors import SetupError

# psycopg's own argument, which libpq rejects. Inkstar always disables prepared statements.
IGNORED_PARAMETER = "prepare_threshold"
PARAMETER_NAMES = {option.keyword.decode() for option in pq.Conninfo.get_defaults()} | {"ssl", IGNORED_PARAMETER}
# A password may contain "?" and a query may contain "@", so only a known parameter name marks the query's start.
QUERY_START = re.compile(rf"\?(?=(?:{'|'.join(PARAMETER_NAMES)})=)|\Z")
CREDENTIALS = re.compile(r"(?P<user>[^:/]*)(?::(?P<password>.*))?@", re.DOTALL)
HOST_AND_PORT = re.compile(r"(?P<host>[^:/]*):(?P<port>\d*)")


def parse_postgres_url(text: str) -> URL:
    """Return a SQLAlchemy URL whose query contains libpq parameters. No error quotes any part of `text`."""
    try:
        parameters = {name: str(value) for name, value in conninfo_to_dict(_normalize_url(text)).items()}
    except ProgrammingError, UnicodeError:
        # libpq's message quotes the URL or a token, which may be part of the password.
        raise SetupError(
            "INKSTAR_DATABASE_URL is not a valid libpq URL: check its hosts, parameter names and percent-encoding"
        ) from None
    _normalize_hosts(parameters)
    user = parameters.pop("user", None)
    password = parameters.pop("password", None)
    database = parameters.pop("dbname", None)
    return URL.create("postgresql+psycopg", username=user, password=password, database=database, query=parameters)


def _normalize_url(text: str) -> str:
    """Drop the driver name from `text`, and percent-encode every component except the host list."""
    remainder = text.partition("://")[2]
    credentials = ""
    if match := CREDENTIALS.match(QUERY_START.split(remainder)[0]):
        password = match["password"] or ""
        if "@" in password:
            # Either "@" could end the password, and connection errors quote the host.
            raise SetupError("INKSTAR_DATABASE_URL: write an @ in the password as %40")
        credentials = f"{_encode_component(match['user'])}:{_encode_component(password)}@"
        remainder = remainder[match.end() :]
    location, _, query = remainder.partition("?")
    hosts, _, database = location.partition("/")
    return f"postgresql://{credentials}{hosts}/{_encode_component(database)}?{_normalize_query(query)}"


def _normalize_query(query: str) -> str:
    """Drop empty parameters, and convert `host=a:1&host=b:2` to `host=a,b&port=1,2`."""
    parameters: dict[str, str] = {}
    address_lists: dict[str, list[str]] = {"host": [], "port": []}
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        if not value or name == IGNORED_PARAMETER:
            continue
        if name == "options" and "%20" not in value:
            value = value.replace("+", " ")  # form encoding, as urlencode writes it
        if name in address_lists:
            address_lists[name].append(unquote(value))
        else:
            parameters[name] = unquote(value)
    matches = [(host, HOST_AND_PORT.fullmatch(host)) for host in address_lists["host"]]
    if any(match for _, match in matches):
        address_lists["host"] = [match["host"] if match else host for host, match in matches]
        address_lists["port"] = [match["port"] if match else "" for _, match in matches]
    parameters |= {name: ",".join(values) for name, values in address_lists.items() if values}
    return "&".join(f"{quote(name)}={quote(value, safe='')}" for name, value in parameters.items())


def _encode_component(component: str) -> str:
    return quote(unquote(component), safe="")


def _normalize_hosts(parameters: dict[str, str]) -> None:
    """Validate `port`, and give `host` and `port` one entry per server, as SQLAlchemy requires."""
    ports = parameters.get("port", "").split(",")
    if not all(re.fullmatch(r"[0-9]*", port) for port in ports):
        raise SetupError("INKSTAR_DATABASE_URL: the port must be an integer")
    host_count = (parameters.get("host") or parameters.get("hostaddr", "")).count(",") + 1
    if len(ports) not in (1, host_count):
        raise SetupError(f"INKSTAR_DATABASE_URL has {len(ports)} ports for {host_count} hosts")
    if host_count == 1:
        return
    parameters.setdefault("host", "," * (host_count - 1))
    if len(ports) == 1 and ports[0]:
        parameters["port"] = ",".join(ports * host_count)
    # By default libpq accepts the first server that responds, even a standby.
    parameters.setdefault("target_session_attrs", "read-write")
