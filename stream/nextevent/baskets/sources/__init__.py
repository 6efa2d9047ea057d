"""The feeds that shops send."""
