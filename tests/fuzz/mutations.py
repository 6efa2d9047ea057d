"""Ways to spoil a sound input. Some damage it, and some make it ask for much work in few bytes."""

import json

ODD_BYTES = [
    *(bytes([each]) for each in b"\"',;\t\n\r\0\xff[]{}\\-=. "),
    b"",
    b"9" * 30,
    b"\\ud800",
    "²".encode(),
    # The largest lengths that MessagePack, a zip or a backup can declare.
    b"\xdd\x7f\xff\xff\xff",
    b"\xdb\x7f\xff\xff\xff",
    b"\x7f\xff\xff\xff",
]
ODD_VALUES = [None, "", " ", 0, -1, 1e300, 10**30, True, [], {}, [None], {"a": {}}, "9999"]


def long_text(draw, size):
    marks = "a" + "\u0301" * (size // 4) + "\u0316" * (size // 4)
    return draw.choice([marks, "x" * size, "9" * size, " " * size + "x"])


def mutated_bytes(data, draw, size):
    """`size` is about how many bytes one amplifying change adds."""
    data = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data) + 1)
        kind = draw.choice(["replace"] * 4 + ["flip", "cut", "repeat", "line", "nest", "text"])
        if kind == "replace":
            odd = draw.choice(ODD_BYTES)
            data[at : at + draw.choice([0, 1, len(odd), 9])] = odd
        elif kind == "flip":
            data[at : at + 1] = bytes(byte ^ 1 << draw.randrange(8) for byte in data[at : at + 1])
        elif kind == "cut":
            del data[at:]
        elif kind == "repeat":
            part = data[at : at + draw.randint(1, 12)] or b","
            data[at:at] = part * (size // len(part))
        elif kind == "line":
            line = draw.choice(data.splitlines() or [b""]) + b"\n"
            data += line * (size // len(line))
        elif kind == "nest":
            data[at:at] = draw.choice([b"[", b'{"a":', b"\x91"]) * (size // 4)
        else:
            data[at:at] = long_text(draw, size).encode()
    return bytes(data)


def mutated_json(data, draw, size):
    """Still JSON, mostly. Long texts and long lists come together, since their product hurts."""
    if draw.random() < 0.2:
        return mutated_bytes(data, draw, size)
    root = [json.loads(data)]
    places = list(_places(root))
    for _ in range(draw.randint(0, 2)):
        holder, key = draw.choice(places)
        holder[key] = draw.choice(ODD_VALUES)
    texts = [(holder, key) for holder, key in places if isinstance(holder[key], str)]
    if texts and draw.random() < 0.5:
        holder, key = draw.choice(texts)
        holder[key] = long_text(draw, size)
    lists = [(holder, key) for holder, key in places if isinstance(holder[key], list)]
    for holder, key in draw.sample(lists, min(len(lists), draw.randint(0, 2))):
        part = draw.choice([{}, *holder[key], *holder[key]])
        # A copy, so that repeating a list inside it does not multiply the input itself.
        text = json.dumps(part)
        holder[key] = holder[key] + [json.loads(text)] * (size // len(text))
    return json.dumps(root[0], ensure_ascii=False, separators=(",", ":")).encode()


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
