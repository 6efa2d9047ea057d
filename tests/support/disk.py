"""Looks for a subject's traces in files, as an auditor would."""

import random
import string


def telltale(seed):
    """Text with no repeats, which compression therefore leaves readable."""
    return "".join(random.Random(seed).sample(string.ascii_letters, 40))


def files_holding(text, folder):
    found = []
    for path in folder.rglob("*"):
        try:
            # The middle only, since compression may merge the ends with their neighbours.
            found += [path] if text[8:-8].encode() in path.read_bytes() else []
        except (IsADirectoryError, FileNotFoundError):
            continue
    return found
