"""Patients' own words for items, and which of those words others may see."""
