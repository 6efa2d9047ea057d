"""A patient's list in the forms that clinical systems read: CDS Hooks cards, and FHIR.

They are made from the finished list alone, so they can show nothing that `--min-subjects` has kept
out of it. None holds `score`, which only ranks and would be taken for a chance.
"""
