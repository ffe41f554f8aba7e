# Make the real one with your secret manager. Each key becomes a variable in the pod.
apiVersion: v1
kind: Secret
metadata:
  name: gatekeeper-credentials
type: Opaque
stringData:
  GATEKEEPER_KAFKA__SASL_USERNAME: replace-me
  GATEKEEPER_KAFKA__SASL_PASSWORD: replace-me
  GATEKEEPER_REGISTRY__BASIC_AUTH_USER_INFO: replace-me:replace-me
