import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;

/** Prints, for each line of a file, the canonical form of the schema on it, or why Avro refuses it. */
public class ParseSchemas {
  public static void main(String[] arguments) throws Exception {
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      try {
        Schema schema = new Schema.Parser(NameValidator.STRICT_VALIDATOR).setValidateDefaults(true).parse(line);
        System.out.println(SchemaNormalization.toParsingForm(schema));
      } catch (RuntimeException fault) {
        System.out.println("refused: " + fault.toString().replace('\n', ' '));
      }
    }
  }
}
