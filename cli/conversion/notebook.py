"""Reads a Jupyter notebook as Markdown: its text, its code, and its saved figures and results."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cli.conversion import figures, front_matter
from cli.conversion.draft import Draft
from cli.conversion.fences import Fence, fenced, pieces
from cli.conversion.front_matter import mapping
from cli.conversion.markdown import MarkdownReader
from cli.conversion.myst import from_myst
from cli.output import Failure
from protocol.markdown.preamble import listed

MAX_OUTPUT_LINES = 40
MAX_OUTPUT_CHARS = 4000
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f]")
_PATH = re.compile(r"(?<![\w/.:)\]])(?:file://)?(?:~?/[\w.@+-]+/|[A-Za-z]:[\\/]|\\\\\w)[^\s'\"<>|,;)]*+")
_OBJECT = re.compile(r"\[?<[^\n]*>\]?|Text\([^\n]*\)|.* at 0x[0-9a-fA-F]+>.*", re.DOTALL)
_CODE_OR_FORMULA = re.compile(r"`[^`\n]++`|\\.|\$\$[^$]*+\$\$|\$([^$\n]++)\$")


def read_notebook(file: Path, reader: MarkdownReader) -> tuple[dict[str, Any], str]:
    """Its settings, and Markdown that is ready for `reader.blocks`."""
    draft = reader.draft
    try:
        notebook = mapping(front_matter.with_whole_characters(json.loads(draft.bytes_of(file))))
    except (ValueError, RecursionError) as error:
        raise Failure(f"{file}: it is not a notebook, as its JSON cannot be read: {error}") from None
    if not isinstance(notebook.get("cells"), list):
        raise Failure(f"{file}: it is not a notebook of version 4. Save it again from Jupyter")
    metadata, cells = mapping(notebook.get("metadata")), [mapping(cell) for cell in notebook["cells"]]
    language = mapping(metadata.get("kernelspec")).get("language") or mapping(
        metadata.get("language_info")
    ).get("name")
    language = re.sub(r"\W.*", "", str(language or "python").lower())
    settings: dict[str, Any] = {key: metadata[key] for key in ("title", "authors") if key in metadata}
    written = []
    for number, cell in enumerate(cell for cell in cells if _text(cell.get("source")).strip()):
        kind, text = cell.get("cell_type"), draft.counted(_text(cell.get("source")), file)
        tags = {
            tag.replace("_", "-") for tag in front_matter.texts(mapping(cell.get("metadata")).get("tags"))
        }
        if not number and kind != "code":
            is_bare = kind == "raw" and re.match(r"(?:title|authors?):", text)
            stated, text = front_matter.split(f"---\n{text}\n---\n" if is_bare else text, file)
            settings |= stated
            reader.settings = reader.settings | stated
        if kind == "markdown" and "remove-cell" not in tags:
            text = from_myst(_with_tight_formulas(_with_attachments(text, cell, draft)), file, draft)
            written.append(reader.prepared(text, file))
        elif kind == "code":
            is_hidden = tags & {"remove-cell", "remove-output"} or re.search(
                r"(?m)^#\| *(?:output|include): *false", text
            )
            outputs = [] if is_hidden else [mapping(one) for one in listed(cell.get("outputs"))]
            images = "\n\n".join(
                f"![]({name})" for one in outputs if (name := _figure(one.get("data"), draft))
            )
            text = "#| eval: false\n" * ("skip-execution" in tags) + text
            written += [reader.cell(language, text, figures=images), _printed(outputs, draft)]
    return settings, "\n\n".join(written)


def _text(value: Any) -> str:
    return "".join(one for one in listed(value) if isinstance(one, str)).replace("\r\n", "\n")


def _figure(bundle: Any, draft: Draft) -> str | None:
    for kind in figures.SUFFIX_OF_TYPE:
        if content := _text(mapping(bundle).get(kind)):
            is_text = content.lstrip().startswith("<")
            return figures.embedded(
                f"data:{kind},{quote(content)}" if is_text else f"data:{kind};base64,{content}", draft
            )
    return None


def _with_attachments(text: str, cell: dict[str, Any], draft: Draft) -> str:
    """One that the text no longer shows stays behind."""
    attachments = mapping(cell.get("attachments"))
    for name in sorted(attachments, key=len, reverse=True):
        draft.count_file(draft.folder / name)
        for address in (f"attachment:{name}", f"attachment:{quote(name)}"):
            if address in text:
                text = text.replace(address, _figure(attachments[name], draft) or "")
    return text


def _with_tight_formulas(text: str) -> str:
    """Jupyter typesets `$ x^2 $`, and Markdown's readers do not."""

    def tight(found: re.Match[str]) -> str:
        is_formula = found[1] and re.search(r"[\\^_=]|^ *[a-zA-Z] *$", found[1])
        return f"${found[1].strip()}$" if is_formula else found[0]

    return "".join(
        fenced(one.info, one.body, one.indent) if isinstance(one, Fence) else _CODE_OR_FORMULA.sub(tight, one)
        for one in pieces(text)
    )


def _printed(outputs: list[dict[str, Any]], draft: Draft) -> str:
    """Warnings and tracebacks are left out, as they are full of the author's paths."""
    texts = []
    for output in outputs:
        data = mapping(output.get("data"))
        if output.get("name") == "stdout":
            texts.append(_text(output.get("text")))
        elif output.get("output_type") == "error":
            draft.note("A cell ended in an error when the notebook was last run", str(output.get("ename")))
        elif not data.keys() & figures.SUFFIX_OF_TYPE.keys():
            text = _text(data.get("text/markdown") or data.get("text/plain"))
            texts.append("" if _OBJECT.fullmatch(text[:200]) else f"{text}\n")
    whole = "".join(texts).strip("\n")
    lines = whole[:MAX_OUTPUT_CHARS].split("\n")[:MAX_OUTPUT_LINES]
    if is_cut := len("\n".join(lines)) < len(whole):
        draft.note(f"Outputs are cut after {MAX_OUTPUT_LINES} lines or {MAX_OUTPUT_CHARS:,} characters")
    # A progress bar writes its line again and again.
    text = _COLOURS.sub("", "\n".join(line.rpartition("\r")[2] for line in lines))
    text = re.sub(r"[\w+/=]{200,}", "…", _PATH.sub("[path]", text))
    return fenced("text", text + "\n…" * is_cut) if text.strip() else ""
