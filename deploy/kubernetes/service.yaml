# Headless, since each worker has counts of its own: scrape every address, those still restoring state too.
apiVersion: v1
kind: Service
metadata:
  name: gatekeeper
  labels:
    app.kubernetes.io/name: gatekeeper
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: gatekeeper
  ports:
    - {name: http, port: 9464, targetPort: http}
