"""Compiled helpers that know no model: arrays, text, item numbers and the compiler itself."""
