"""The feeds and exports that clinics send."""
