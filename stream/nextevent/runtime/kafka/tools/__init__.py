"""What commands do to a pipeline from outside: publish, sample, back up, restore and reset."""
