"""The Kafka runtime: the only importer of Faust and aiokafka."""
