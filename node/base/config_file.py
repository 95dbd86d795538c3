"""The `config.toml` that a new home gets. Its comments and defaults come from the settings' models."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from node.base.home import Home, write_file
from node.base.limits import Allowance, Allowances, TribunalLimits
from node.base.settings import USUAL_HTTP_PORT, USUAL_P2P_PORT, Settings

_HEADER = """\
## These are the common settings. docs/reference/settings.md describes them all.
## To change one, remove the `#` before it.
## Each has an environment variable that wins over this file: CLAWNODE_STORAGE__S3__BUCKET and so on.
"""
_COMMENT_WIDTH = 100
_ADDRESS = "/dns4/node.example.org/tcp/7341"
_MODEL = ['base_url = "http://127.0.0.1:8080/v1"', 'name = "the model\'s name there"', "context_tokens"]
# The settings that the file shows, by table. One with no example shows its default.
_SHOWN = {
    "http": ["host", f"port = {USUAL_HTTP_PORT}", 'names = ["node.example.org"]', "requests_per_s"],
    "public": ["port = 8080", "host", 'names = ["node.example.org"]'],
    "p2p": [
        *("host", f"port = {USUAL_P2P_PORT}"),
        *(f'peers = ["{_ADDRESS}/p2p/12D3KooW..."]', f'announce = ["{_ADDRESS}"]'),
        *("target_peers", "max_peers", "mdns", "relay", f'relays = ["{_ADDRESS}/p2p/12D3KooW..."]'),
        *("limits.upload_bytes_per_s", "limits.download_bytes_per_s", "limits.cpu_percent"),
    ],
    "tribunal": [
        *("registration = true", "guest_users"),
        *("limits.agents", "limits.sittings_per_agent_per_hour", "limits.guest_checks_per_hour"),
    ],
    "allowances": ["unknown.records_per_day", "unknown.mb_per_day"],
    "storage": ["memory_mb", "quota_mb = 10000", "wait_for_tiers", "scrub_interval_hours"],
    "storage.git": [
        *('remote = "https://git.example.org/you/archive.git"', "username", 'token = ""'),
        *('ssh_key = "~/.ssh/id_ed25519"', "known_hosts", "max_push_mb", "pushes_per_minute"),
    ],
    "storage.s3": [
        *('bucket = "clawnode"', 'endpoint_url = "http://127.0.0.1:9000"', 'region = "us-east-1"', "prefix"),
    ],
    "sandbox": [
        *("backend", 'cluster = "tls://10.0.0.2:8786"'),
        *('tls_ca_file = "cluster.crt"', 'tls_cert = "cluster.crt"', 'tls_key = "cluster.key"'),
    ],
    "sources": [
        *("enabled", 'contact = "you@example.org"', "cache_mb"),
        *('semantic_scholar.api_key = ""', 'openalex.api_key = ""'),
    ],
    "lean": ["program", 'project = "/srv/mathlib4"'],
    "judges.local": [*_MODEL, "tokens_per_day"],
    "model": [*_MODEL, 'api_key = ""', 'command = ["python3", "/path/to/model.py"]', "timeout_s"],
    "log": ["format", "level"],
}
# Left empty, these would be models with no address, so their headings are commented out too.
_OPTIONAL_TABLES = ("judges.local", "model")

_UNREACHABLE = 10**9
_TESTNET_PEER_LIMITS = {
    **dict.fromkeys(["upload_bytes_per_s", "download_bytes_per_s", "peer_bytes_per_s"], 2**32),
    **dict.fromkeys(["peer_messages_per_s", "peer_requests_per_s"], 1_000_000),
    **dict.fromkeys(["cpu_percent", "peer_cpu_percent"], 1000),
}


def commented_config(
    http_port: int | None = None, p2p_port: int | None = None, *, offline: bool = False
) -> str:
    """Every setting is commented out, but for those that the arguments give."""
    given = {"http.port": http_port, "p2p.port": p2p_port, "sources.enabled": "false" if offline else None}
    lines, described = [_HEADER], set[str]()
    for table, settings in _SHOWN.items():
        lines.append(f"# [{table}]" if table in _OPTIONAL_TABLES else f"[{table}]")
        for setting in settings:
            key, _, example = setting.partition(" = ")
            for path, field in _fields_down_to(f"{table}.{key}"):
                if path not in described:
                    described.add(path)
                    lines += _comment(field)
            value = given.get(f"{table}.{key}")
            lines.append(f"{key} = {value}" if value else f"# {key} = {example or json.dumps(field.default)}")
            lines.append("")
    return "\n".join(lines)


def save_settings(home: Home, table: str, values: dict[str, Any]) -> None:
    """Changes these settings in `config.toml`, and keeps the rest of it with its comments."""
    import tomlkit

    text = home.config.read_text(encoding="utf-8-sig")
    # A setting takes the place of its commented example, which could otherwise be made a second one.
    uncommented = text
    for name in values.keys() - tomlkit.parse(text).get(table, {}).keys():
        example = rf"^(\[{table}\]\n(?:[^\[\n].*\n|\n)*?)# {name} = .*"
        uncommented = re.sub(example, rf"\g<1>{name} = 0", uncommented, count=1, flags=re.MULTILINE)
    document = tomlkit.parse(uncommented)
    document.setdefault(table, tomlkit.table()).update(values)
    if (changed := tomlkit.dumps(document)) != text:
        write_file(home.config.resolve(), changed)


def _comment(field: FieldInfo) -> list[str]:
    text = field.description or ""
    if get_origin(field.annotation) is Literal:
        text += f" One of {', '.join(map(json.dumps, get_args(field.annotation)))}."
    return [f"## {line}" for line in textwrap.wrap(text, _COMMENT_WIDTH)]


def _fields_down_to(setting: str) -> Iterator[tuple[str, FieldInfo]]:
    """Gives each section that holds a setting, and last the setting itself, with their dotted paths."""
    model: Any = Settings
    names = setting.split(".")
    for depth, name in enumerate(names, 1):
        # A judge's name is the operator's own, and no field.
        if field := model.model_fields.get(name):
            yield ".".join(names[:depth]), field
            kinds = (field.annotation, *get_args(field.annotation))
            model = next((one for one in kinds if isinstance(one, type) and issubclass(one, BaseModel)), None)


def testnet_config(http_port: int, p2p_port: int) -> str:
    tables = {"p2p.limits": _TESTNET_PEER_LIMITS, "reviews": {"untrusted_per_s": _UNREACHABLE}} | {
        f"allowances.{name}": dict.fromkeys(Allowance.model_fields, _UNREACHABLE)
        for name in Allowances.model_fields
    }
    tables["tribunal.limits"] = dict.fromkeys(TribunalLimits.model_fields, _UNREACHABLE)
    text = (
        commented_config(http_port, p2p_port, offline=True)
        + "\n# A testnet's limits are out of any benchmark's reach.\n"
    )
    for name, table in tables.items():
        text += f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in table.items())
    return text
