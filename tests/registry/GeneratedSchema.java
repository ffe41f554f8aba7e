import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import javax.tools.ToolProvider;
import org.apache.avro.Schema;
import org.apache.avro.compiler.specific.SpecificCompiler;
import org.apache.avro.generic.GenericData.StringType;

/**
 * Generates a class from a schema file, as a build with stringType=String does. Prints the class's schema, and then
 * that schema without avro.java.string, which stands in for what avro.remove.java.properties makes of it.
 */
public class GeneratedSchema {
    public static void main(String[] arguments) throws Exception {
        var schema = new Schema.Parser().parse(new File(arguments[0]));
        var folder = new File("generated");
        var compiler = new SpecificCompiler(schema);
        compiler.setStringType(StringType.String);
        compiler.compileToDestination(null, folder);
        var source = new File(folder, schema.getFullName().replace('.', '/') + ".java");
        ToolProvider.getSystemJavaCompiler()
            .run(null, null, null, "-proc:none", "-sourcepath", folder.getPath(), source.getPath());
        var generated = new URLClassLoader(new URL[] {folder.toURI().toURL()}).loadClass(schema.getFullName());
        var text = generated.getField("SCHEMA$").get(null).toString();
        System.out.println(text);
        System.out.println(new Schema.Parser().parse(text.replace(",\"avro.java.string\":\"String\"", "")));
    }
}
