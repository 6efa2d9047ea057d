import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/**
 * A Kafka Streams job that counts events by key in RocksDB and emits every count, exactly once.
 *
 * <p>Takes BROKER PREFIX FOLDER, reads PREFIX.events and writes PREFIX.recommendations.
 */
public class Counter {
    public static void main(String[] arguments) {
        String broker = arguments[0];
        String prefix = arguments[1];
        String folder = arguments[2];

        Properties settings = new Properties();
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, broker);
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, prefix);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, folder);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        // The same interval as a worker's. A commit waits for the poll, so that must be as short.
        settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 20);
        settings.put(StreamsConfig.POLL_MS_CONFIG, 20);
        // The cache would merge a key's counts, and emit fewer records than there are events.
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);

        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(prefix + ".events", Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .groupByKey()
                .count(Materialized.as("counts"))
                .toStream()
                .to(prefix + ".recommendations", Produced.with(Serdes.ByteArray(), Serdes.Long()));

        KafkaStreams streams = new KafkaStreams(builder.build(), settings);
        // Ending the process lets the benchmark notice at once.
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
    }
}
