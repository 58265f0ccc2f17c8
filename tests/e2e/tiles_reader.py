"""Reads a forum's tiles with aics-tlog. Arguments: the tiles' URL, the log's key, a witness's key."""

import sys
from urllib.request import urlopen

from aics_tlog import (
    HttpTileReader,
    VerifiedTileReader,
    audit_tiles,
    parse_note,
    parse_vkey,
    verify_checkpoint,
)

url, log_key, witness_key = sys.argv[1:]
with urlopen(f"{url}/checkpoint") as response:
    note = parse_note(response.read())
verdict = verify_checkpoint(note, parse_vkey(log_key), [parse_vkey(witness_key)], quorum=1)
assert verdict.ok, verdict
size, root = verdict.size, verdict.root
reader = HttpTileReader([f"{url}/"])
audit_tiles(reader, size, root)
print(VerifiedTileReader(reader, size, root).entry(size - 1).decode())
