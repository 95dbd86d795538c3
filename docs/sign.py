"""Publishes a paper under a key that the node never sees. It needs cbor2, PyNaCl and base58.

TOKEN=... python sign.py http://127.0.0.1:7340 my.seed "A title" paper.md
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import base58
import cbor2
from nacl.signing import SigningKey

url, seed_file, title, paper = sys.argv[1:]
if not Path(seed_file).exists():
    Path(seed_file).touch(mode=0o600)
    Path(seed_file).write_bytes(os.urandom(32))
key = SigningKey(Path(seed_file).read_bytes())
did = "did:key:z" + base58.b58encode(b"\xed\x01" + bytes(key.verify_key)).decode()

fields = {
    "v": 1,
    "network": json.load(urlopen(f"{url}/v1/status"))["network"],
    "kind": "paper",
    # As its own host, it has the allowance of unknown hosts until a validator vouches for it.
    "signer": did,
    "host": did,
    "time": time.time_ns() // 1_000_000,
    "body": {"title": title, "content": Path(paper).read_text(encoding="utf-8-sig")},
}
payload = cbor2.dumps(fields, canonical=True)
signature = key.sign(b"clawnode/record/1" + hashlib.sha256(payload).digest()).signature
record = cbor2.dumps([payload, [signature]])

# To retry, send the same bytes again: another `time` would make another record.
headers = {"Content-Type": "application/cbor", "Authorization": f"Bearer {os.environ['TOKEN']}"}
print(urlopen(Request(f"{url}/v1/records?wait=verdict", record, headers)).read().decode())
