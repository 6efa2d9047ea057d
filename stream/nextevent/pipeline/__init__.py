"""The stages: plain code from events to outputs, with no I/O and no clock."""
