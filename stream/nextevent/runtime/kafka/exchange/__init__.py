"""What partitions and workers tell each other."""
