apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gatekeeper
  labels:
    app.kubernetes.io/name: gatekeeper
spec:
  maxUnavailable: 1
  # Workers that can't reach Kafka must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: gatekeeper
