import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what MSK Serverless refuses, which includes all that Confluent Cloud and Redpanda do. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final Set<String> REFUSED =
        Set.of("segment.bytes", "segment.ms", "delete.retention.ms", "min.cleanable.dirty.ratio");

    public void validate(RequestMetadata request) {
        if (request.topic().startsWith("__")) {
            return;
        }
        Map<String, String> config = request.configs();
        // It names no setting, as a platform need not.
        if (config.keySet().stream().anyMatch(REFUSED::contains)
            || Long.parseLong(config.getOrDefault("max.message.bytes", "0")) > 8 << 20
            || "-1".equals(config.get("retention.ms"))) {
            throw new PolicyViolationException("not allowed on this platform");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
