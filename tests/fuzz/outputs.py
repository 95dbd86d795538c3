"""A bound number's target, its text, and then the file: as a run's output, and as data to disturb."""

import gzip
import io
import json
import math
import zlib
from itertools import islice
from urllib.parse import unquote

import numpy

from protocol.markdown.bound_numbers import read_target
from tests.fuzz.material import as_bytes, as_text, literals, words
from verify.paper.numbers.data_files import open_data
from verify.paper.numbers.disturbing import DISTURBANCES, disturb
from verify.paper.numbers.outputs import UnreadableOutput, is_text_at, read_output, value_at, values_in
from verify.paper.numbers.printed import read_printed

# Data may be larger, but then has more cells than are disturbed.
LIMIT = 2**20
MAX_BYTES = 2048
_FOLLOWED_VALUES = 8

_ROWS = [[2000 + n, n * 7 % 13 - 2.5, n % 2] for n in range(8)]


def _table(between):
    return "".join(between.join(map(str, row)) + "\n" for row in [["year", "x", "kind"], *_ROWS])


def seeds():
    array, arrays = io.BytesIO(), io.BytesIO()
    numpy.save(array, numpy.array(_ROWS, "<f4"))
    numpy.savez(arrays, x=numpy.array(_ROWS, "<i2"))
    files = {
        "a.json#/a~1b/0": json.dumps({"a/b": [0.128, "1,098", "<0.001"], "rows": _ROWS, "": 1e-7}).encode(),
        "a.csv#cell=3,2": _table(",").encode(),
        "b.csv#cell=2,2": _table(";").replace(".", ",").replace("\n", "\r\n").encode(),
        "a.tsv#cell=2,1": _table("\t").encode(),
        "a.log": "".join(f"epoch {n}: loss={x}, (lr 0.1)\n" for n, x, _ in _ROWS).encode(),
        "a.jsonl": "\n".join(map(json.dumps, _ROWS)).encode(),
        "a.csv.gz": gzip.compress(_table(",").encode(), mtime=0),
        "a.npy": array.getvalue(),
        "a.npz": arrays.getvalue(),
    }
    printed = [one for one in literals("tests/verify/numbers/test_printed.py") if "\n" not in one]
    return [
        *(b"%s\n4.5\n%s" % (name.encode(), content) for name, content in files.items()),
        *(as_bytes(f"a.json#\n{one}\n0.128") for one in printed),
    ]


def dictionary():
    values = ["NaN", "Infinity", "1e999", "1e-999", "1e99", "5e-324", "9" * 20, "\\ud800", "[]", "{}"]
    return words("verify/paper/numbers/printed.py", "verify/paper/numbers/data_files.py") + values


def target(data):
    written, text, content = [*data.split(b"\n", 2), b"", b""][:3]
    name, values = as_text(written).partition("#")[0], []
    if bound := read_target(as_text(written)):
        values = _values(bound, content)
    if printed := read_printed(as_text(text)):
        assert printed.relation or printed.fits(printed.value)
        for value in values:
            assert printed.distance(value) >= 0 and printed.step_for(value) > 0
            assert not printed.has_moved(value, value)
            printed.may_be_percentage_of(value)
    way = DISTURBANCES[zlib.crc32(written + text) % len(DISTURBANCES)]
    changed = disturb({name: content}, way, [float(one) for one in values[:1]]).files
    # The paper's code must still be able to read it.
    assert open_data(changed).keys() == changed.keys()


def _values(bound, content):
    try:
        output = read_output(bound.file, content)
    except UnreadableOutput:
        return []
    value = value_at(output, bound)
    assert value is None or not is_text_at(output, bound)
    values = [] if value is None else [value]
    # A binding that is suggested leads to its value.
    for number, address in islice(values_in(bound.file, output), _FOLLOWED_VALUES):
        if suggested := read_target(unquote(address)):
            assert value_at(output, suggested) == number
        values.append(number)
    assert all(math.isfinite(one) for one in values)
    return values
