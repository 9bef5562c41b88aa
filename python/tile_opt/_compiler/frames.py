"""JSON with byte strings in it. runtime/frames.ts gives the format."""

import json
import struct
from typing import Any

PREFIX = struct.Struct("<IQ")


def encode(value: object) -> bytes:
    arrays: list[bytes | bytearray] = []

    def reference(array: object) -> object:
        if not isinstance(array, bytes | bytearray):
            raise TypeError(f"a {type(array).__name__} cannot be sent to the compiler")
        start = sum(map(len, arrays))
        arrays.append(array)
        return {"$bytes": [start, start + len(array)]}

    header = json.dumps(value, default=reference, allow_nan=False).encode()
    return b"".join([PREFIX.pack(len(header), sum(map(len, arrays))), header, *arrays])


def decode(frame: bytes) -> Any:
    start = PREFIX.size + PREFIX.unpack_from(frame)[0]

    def resolve(item: dict[str, Any]) -> object:
        return frame[start + item["$bytes"][0] : start + item["$bytes"][1]] if "$bytes" in item else item

    return json.loads(frame[PREFIX.size : start], object_hook=resolve)
