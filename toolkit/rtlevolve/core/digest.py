"""Content hashes, for cache keys and identities."""

import hashlib
import json


def digest(*parts: object) -> str:
    """A hash of JSON-like values that is the same in every process and on every machine."""
    text = json.dumps(parts, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
