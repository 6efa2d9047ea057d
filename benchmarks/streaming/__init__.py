"""The parts of `benchmarks.workers`. They see a contender only as processes and Kafka topics."""
