"""The feeds and exports that clinics send. clinic.py tells the readers of them."""
