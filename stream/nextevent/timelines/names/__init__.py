"""Patients' own words for items, and which of those words others may see.

An event's name and category take four steps, each in a module of its own:

1. `describing` hears them, and keeps them in step with the patient's record.
2. `wordings` holds them with the patient.
3. `tallies` counts, stores and publishes how many patients of one shard have each.
4. `shared_names` adds up all shards, and tells the catalogue of those that enough patients have.
"""
