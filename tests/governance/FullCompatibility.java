import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;

/** Reads two tab-separated schemas a line, and prints whether each can read the other's records. */
public class FullCompatibility {
  public static void main(String[] arguments) {
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().forEach(line -> {
      String[] texts = line.split("\t");
      Schema first = new Schema.Parser().parse(texts[0]);
      Schema second = new Schema.Parser().parse(texts[1]);
      System.out.println(reads(first, second) && reads(second, first));
    });
  }

  private static boolean reads(Schema reader, Schema writer) {
    return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType()
        == SchemaCompatibility.SchemaCompatibilityType.COMPATIBLE;
  }
}
