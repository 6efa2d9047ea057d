"""What the tests' brokers share, and a cluster of three."""

import signal
from concurrent.futures import ThreadPoolExecutor

from deploy.kafka.broker import Broker, free_port, new_cluster_id

# Tests wait for compaction. Each pass zeroes the cleaner's whole buffer, by default 128 MB.
QUICK_CLEANER = {"log.cleaner.backoff.ms": 500, "log.cleaner.dedupe.buffer.size": 4 * 2**20}


class ThreeBrokers:
    """They are also each other's controllers, so that any one may fail."""

    def __init__(self, folder, properties):
        voters = {number: free_port() for number in (1, 2, 3)}
        shared = properties | {
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{p}" for n, p in voters.items()),
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            "replica.lag.time.max.ms": 5000,
            "leader.imbalance.check.interval.seconds": 10,
        }
        cluster_id = new_cluster_id()
        self.members = [
            Broker(
                folder / str(number),
                properties=shared | {"node.id": number},
                controller_port=port,
                cluster_id=cluster_id,
            )
            for number, port in voters.items()
        ]
        self.address = ",".join(member.address for member in self.members)

    def __enter__(self):
        # None is ready until they have a quorum.
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(Broker.start, self.members))
        return self

    def __exit__(self, *_):
        for member in self.members:
            member.stop(signal.SIGKILL)
