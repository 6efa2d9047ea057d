"""What every kind of subject has: its ids, its mark, its sums and its handover."""
