"""A producer and a consumer, with confluent-kafka.

Start a broker and a worker, then: python examples/kafka_client.py [BROKER [PREFIX]]
"""

import json
import sys
import uuid

from confluent_kafka import Consumer, Producer

broker = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"
prefix = sys.argv[2] if len(sys.argv) > 2 else "nextevent"
subject = f"shopper-{uuid.uuid4().hex[:6]}"

# murmur2 sends each event straight to its subject's partition. Any other partitioner costs a hop.
producer = Producer(
    {"bootstrap.servers": broker, "enable.idempotence": True, "partitioner": "murmur2"}
)
for event in (
    {"type": "basket-closed", "items": ["salsa", "chips"]},
    {"type": "item-added", "item": "salsa"},
):
    producer.produce(f"{prefix}.events", json.dumps(event | {"subject": subject}), key=subject)
producer.flush()

consumer = Consumer(
    {
        "bootstrap.servers": broker,
        "group.id": subject,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",  # Or records of aborted batches would show.
    }
)
consumer.subscribe([f"{prefix}.recommendations"])
while message := consumer.poll(30):
    if message.key() == subject.encode():
        print([entry["item"] for entry in json.loads(message.value())["items"]])
        break
else:
    sys.exit("No list came. Is a worker running?")
consumer.close()
