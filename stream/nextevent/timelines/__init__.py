"""Patients, whose records never close: `--profile clinical`. Start at `domain.py`."""
