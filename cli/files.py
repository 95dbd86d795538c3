"""Reads a user's text file."""

from pathlib import Path

from cli.output import Failure


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise Failure(f"{path}: it is larger than the limit of {max_bytes:,} bytes")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise Failure(f"{path}: it is not UTF-8 text. Save it as UTF-8")
    return text
