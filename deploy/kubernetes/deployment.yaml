apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatekeeper
  labels:
    app.kubernetes.io/name: gatekeeper
spec:
  replicas: 2
  # An old worker leaves only once a new one has joined the group and restored its state.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Partitions move in a second rebalance, so a new worker is briefly ready with none.
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: gatekeeper
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gatekeeper
    spec:
      # The Service would otherwise add GATEKEEPER_PORT and the like, which share the settings' prefix.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A worker gives up on Kafka 8 s after SIGTERM.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gatekeeper
      containers:
        - name: gatekeeper
          image: gatekeeper
          args: [run, --config, /etc/gatekeeper/gatekeeper.yaml]
          envFrom:
            - secretRef: {name: gatekeeper-credentials}
          ports:
            - {name: http, containerPort: 9464}
          # Not /readyz: a long restore is no reason for a restart.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # About 200 MB, plus 180 MB for each million of max_remembered_keys. A worker needs one core
          # at most, so a CPU limit could only throttle it in mid-transaction.
          resources:
            requests: {cpu: 500m, memory: 640Mi}
            limits: {memory: 1024Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/gatekeeper, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: gatekeeper}
        - name: scratch
          emptyDir: {sizeLimit: 16Mi}
