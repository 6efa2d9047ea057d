"""Writing small files so that neither a crash nor a power cut leaves half of one."""

import os
import sys
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Blocks until the file is on the disk. A crash may leave a draft named `path` + ".new"."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    sync_path(draft)
    draft.replace(path)
    sync_path(path.parent)


def sync_path(path: Path) -> None:
    """Get a file's content, or a folder's list of names, onto the disk."""
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    is_windows = sys.platform == "win32"
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
