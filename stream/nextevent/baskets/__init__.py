"""Shoppers, who fill baskets: `--profile retail`. Start at `domain.py`."""
