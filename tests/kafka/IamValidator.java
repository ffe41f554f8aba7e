import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Stands in for MSK: a token must be an unexpired URL for kafka-cluster:Connect, signed with Signature Version 4. */
public class IamValidator implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
        implements OAuthBearerToken {}

    private Map<String, ?> expected;

    public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> jaas) {
        expected = jaas.get(0).getOptions();
    }

    public void close() {}

    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        for (var callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback login)) throw new UnsupportedCallbackException(callback);
            try {
                login.token(validate(login.tokenValue()));
                System.out.println("IAM accepted " + login.token().startTimeMs());
            } catch (GeneralSecurityException | RuntimeException refusal) {
                System.out.println("IAM refused " + refusal.getMessage());
                login.error("invalid_token", null, null);
            }
        }
    }

    private Token validate(String token) throws GeneralSecurityException {
        var url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
        var query = new HashMap<String, String>();
        var signed = new TreeSet<String>();
        for (var pair : url.getRawQuery().split("&")) {
            var parts = pair.split("=", 2);
            query.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
            if (!Set.of("X-Amz-Signature", "User-Agent").contains(parts[0])) signed.add(pair);
        }
        var date = query.get("X-Amz-Date");
        var scope = date.substring(0, 8) + "/" + expected.get("region") + "/kafka-cluster/aws4_request";
        require(url.getHost().equals("kafka." + expected.get("region") + ".amazonaws.com"), "region");
        require(query.get("Action").equals("kafka-cluster:Connect"), "action");
        require(query.get("User-Agent").startsWith("aws-msk-iam-sasl-signer-python/"), "signer");
        require(query.get("X-Amz-Credential").equals(expected.get("keyId") + "/" + scope), "key");

        var request = String.join("\n", "GET", "/", String.join("&", signed), "host:" + url.getHost(), "", "host", sha256(""));
        var key = ("AWS4" + expected.get("secret")).getBytes(UTF_8);
        for (var part : scope.split("/")) key = hmac(key, part);
        var signature = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", date, scope, sha256(request)));
        require(HexFormat.of().formatHex(signature).equals(query.get("X-Amz-Signature")), "signature");

        long start = Instant.from(DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX").parse(date)).toEpochMilli();
        long end = start + 1000 * Long.parseLong(query.get("X-Amz-Expires"));
        require(System.currentTimeMillis() < end, "expired");
        return new Token(token, Set.of(), end, "gatekeeper", start);
    }

    private static void require(boolean holds, String what) throws GeneralSecurityException {
        if (!holds) throw new GeneralSecurityException(what);
    }

    private static String sha256(String text) throws GeneralSecurityException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        var mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(text.getBytes(UTF_8));
    }
}
