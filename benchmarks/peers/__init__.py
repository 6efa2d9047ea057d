"""Other tools and methods, which the benchmarks run beside nextevent."""
