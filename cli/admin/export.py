import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from cli.admin.offline import running_or_not
from cli.client import Client, Refused
from cli.files import save
from cli.output import AsJson, Progress, complain, say, say_json
from node.base.home import Home
from node.base.home_files import read_key
from protocol.api.papers import PaperReport
from protocol.api.subjects import SubjectItem, SubjectReport, UpdateReport

_REPORTS: dict[str, type[SubjectReport]] = {"paper": PaperReport, "update": UpdateReport}


def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    form: Annotated[
        Literal["records", "jsonl"] | None,
        typer.Option("--format", case_sensitive=False, help="Default: jsonl if FILE ends so, else records."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write every record and the encrypted private state to one file, or a data set as JSON Lines."""
    form = form or ("jsonl" if file.suffix.lower() in (".jsonl", ".ndjson") else "records")
    write = _export_data_set if form == "jsonl" else _export_records
    with running_or_not(context.obj) as client:
        written, damaged = write(client, file)
    lacks_private = form == "records" and not _has_private_state(context.obj, file)
    if as_json:
        say_json({"file": str(file), "format": form, "written": written, "damaged": damaged})
    else:
        say(f"Wrote {written:,} {'papers and updates' if form == 'jsonl' else 'records'} to {file}.")
    for record_id in damaged:
        complain(f"{record_id} is left out: this node has no intact copy")
    if lacks_private:
        complain("it lacks the private state, which could not be saved. `clawnode status` names the cause")
    if damaged or lacks_private:
        raise typer.Exit(1)


def _has_private_state(home: Home, file: Path) -> bool:
    from storage.export import ExportSnapshots
    from storage.private.snapshot import Cipher, Objects

    cipher = Cipher.of(read_key(home).seed)
    copy = ExportSnapshots(file, cipher.owner)
    heads = map(cipher.decrypt_head, copy.heads().values())
    return any(head and not Objects(cipher, [copy]).damaged_in(head) for head in heads)


def _export_records(client: Client, file: Path) -> tuple[int, list[str]]:
    from storage.export import ExportFile

    save(file, client.download("export"))
    written, damaged = 0, []
    for record_id, raw in ExportFile(file).scan():
        if raw is None:
            damaged.append(record_id)
        else:
            written += 1
    return written, damaged


def _export_data_set(client: Client, file: Path) -> tuple[int, list[str]]:
    written, damaged, progress = [], [], Progress()

    def lines() -> Iterator[bytes]:
        for kind, model in _REPORTS.items():
            for item in client.items(SubjectItem, f"{kind}s"):
                try:
                    report = client.get(model, f"{kind}s", item.id)
                except Refused:
                    damaged.append(item.id)
                    continue
                written.append(item.id)
                progress.say(f"wrote {len(written):,} lines")
                fields = report.model_dump(mode="json", exclude={"waiting_for"})
                yield json.dumps({"kind": kind} | fields).encode() + b"\n"

    save(file, lines())
    return len(written), damaged
