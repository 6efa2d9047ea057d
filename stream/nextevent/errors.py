"""The errors that nextevent raises. Each message names the place, the cause and the cure."""

from importlib import import_module
from types import ModuleType

import msgspec

UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError
"""What msgspec raises for bytes that are not what it was asked to decode."""


def unreadable_input(error: Exception, cure: str) -> "InputError":
    """From one of those, whose message can quote the input and so may be long."""
    if "RFC3339" in str(error):
        cure = "Write a time as 2026-03-01T00:00:00Z, or as epoch milliseconds."
    return InputError(f"{str(error)[:200]}. {cure}")


class NexteventError(Exception):
    """The root of every error that nextevent raises on purpose."""


class InputError(NexteventError, ValueError):
    """A file, an event or an argument cannot be used."""


class SettingsError(InputError):
    """A setting has a value that cannot work."""


class SettingsWarning(UserWarning):
    """A setting, ours or a topic's, that works only in part. The command goes on."""


class StateError(NexteventError):
    """Stored state is locked, foreign or from a newer release. It was left as it is."""


class CorruptStateError(StateError):
    """Stored state is damaged."""


class StorageError(NexteventError):
    """The disk refused a read or a write."""


class BrokerError(NexteventError):
    """Kafka cannot be reached, or its topics do not fit the settings."""


class RegistryError(NexteventError):
    """A schema cannot be had now, through no fault of the record that needs it."""


def import_extra(module: str, extra: str, wanted_by: str) -> ModuleType:
    """Import a library that only some installations have."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{wanted_by} needs {module.partition('.')[0]}. Run: pip install 'nextevent[{extra}]'"
        ) from None
