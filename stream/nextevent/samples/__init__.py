"""Small data sets that ship with the package. README.md, beside this file, gives their credits."""

from pathlib import Path

GROCERIES = Path(__file__).with_name("groceries.csv.gz")
PATIENTS = Path(__file__).with_name("patients.ndjson.gz")
