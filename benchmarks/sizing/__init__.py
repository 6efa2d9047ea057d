"""The parts of `benchmarks.scale`. They see nextevent only as commands and files."""
