import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.regex.Pattern;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** Kafka Streams with generic Avro records and the record rules, exactly-once. It warms up on the same topic. */
public class Streams {
    private static final Set<String> STATUSES = Set.of("placed", "paid", "cancelled");
    private static final Pattern CURRENCY = Pattern.compile("^[A-Z]{3}$");
    private static final Pattern EMAIL = Pattern.compile("^[^@\\s]+@[^@\\s.]+(?:\\.[^@\\s.]+)+$");
    private static final Pattern SKU = Pattern.compile("^[A-Z]{3}-[0-9]{4}$");
    private static GenericDatumReader<GenericRecord> reader;
    private static BinaryDecoder decoder;

    /** Arguments: brokers, schema file, topic, group, number of records. */
    public static void main(String[] args) throws Exception {
        reader = new GenericDatumReader<>(new Schema.Parser().parse(new File(args[1])));
        CountDownLatch warm = new CountDownLatch(Integer.parseInt(args[4]));
        try (KafkaStreams warmUp = start(args[0], args[2], args[3] + "-warm", warm)) {
            warm.await();
        }
        start(args[0], args[2], args[3], warm);
    }

    private static KafkaStreams start(String brokers, String topic, String group, CountDownLatch seen) {
        Properties settings = new Properties();
        settings.put("application.id", group);
        settings.put("bootstrap.servers", brokers);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.ByteArraySerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        settings.put("state.dir", "streams-state");
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.linger.ms", "100");
        settings.put("producer.batch.size", "1000000");
        String valid = topic + "." + group + ".valid";
        String dlq = topic + "." + group + ".dlq";
        StreamsBuilder builder = new StreamsBuilder();
        builder.<byte[], byte[]>stream(topic).to((key, value, context) -> {
            seen.countDown();
            return isValid(decode(value)) ? valid : dlq;
        });
        KafkaStreams streams = new KafkaStreams(builder.build(), settings);
        streams.start();
        return streams;
    }

    private static GenericRecord decode(byte[] value) {
        try {
            decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder);
            return reader.read(null, decoder);
        } catch (IOException fault) {
            throw new UncheckedIOException(fault);
        }
    }

    private static boolean isValid(GenericRecord order) {
        List<?> items = (List<?>) order.get("items");
        for (Object each : items) {
            GenericRecord item = (GenericRecord) each;
            if ((int) item.get("qty") < 1 || !SKU.matcher(item.get("sku").toString()).find()) {
                return false;
            }
        }
        Object email = ((GenericRecord) order.get("customer")).get("email");
        ByteBuffer total = (ByteBuffer) order.get("total");
        return !items.isEmpty()
            && order.get("order_id").toString().length() <= 36
            && STATUSES.contains(order.get("status").toString())
            && CURRENCY.matcher(order.get("currency").toString()).find()
            && new BigInteger(total.array(), total.position(), total.remaining()).signum() >= 0
            && (email == null || EMAIL.matcher(email.toString()).find());
    }
}
