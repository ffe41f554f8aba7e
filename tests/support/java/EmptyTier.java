import java.io.InputStream;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/** Lets a broker have tiered topics. No test fills a segment, so nothing is ever stored. */
public class EmptyTier implements RemoteStorageManager {
    public Optional<RemoteLogSegmentMetadata.CustomMetadata> copyLogSegmentData(
        RemoteLogSegmentMetadata segment, LogSegmentData data) {
        throw new UnsupportedOperationException();
    }

    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start) {
        throw new UnsupportedOperationException();
    }

    public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int start, int end) {
        throw new UnsupportedOperationException();
    }

    public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type) {
        throw new UnsupportedOperationException();
    }

    public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) {}

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
