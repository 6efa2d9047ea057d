"""The errors that nextevent raises. Each message names the place, the cause and the cure."""


class NexteventError(Exception):
    """The root of every error that nextevent raises on purpose."""


class InputError(NexteventError, ValueError):
    """A file, an event or an argument cannot be used."""


class SettingsError(InputError):
    """A setting has a value that cannot work."""


class StateError(NexteventError):
    """Stored state is locked, foreign or from a newer release. It was left as it is."""


class CorruptStateError(StateError):
    """Stored state is damaged."""


class StorageError(NexteventError):
    """The disk refused a read or a write."""


class BrokerError(NexteventError):
    """Kafka cannot be reached, or its topics do not fit the settings."""
