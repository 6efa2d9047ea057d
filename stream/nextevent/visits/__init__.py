"""Patients whose visits are baskets: `--profile clinical --visits`. It builds on both domains."""
