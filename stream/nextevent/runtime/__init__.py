"""The two runtimes that drive the stages: embedded, and on Kafka."""
