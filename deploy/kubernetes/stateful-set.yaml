# Each worker keeps its volume through a restart, and so reads only the keys that it missed.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gatekeeper
  labels:
    app.kubernetes.io/name: gatekeeper
spec:
  replicas: 2
  serviceName: gatekeeper
  # A worker that is restoring its state must not hold up the start of the others.
  podManagementPolicy: Parallel
  # One at a time: the next worker stops only once the last has rejoined the group and restored its state.
  updateStrategy:
    type: RollingUpdate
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
        # The image's group, since a new volume belongs to root.
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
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
          # A worker needs about 500 MB at most, however many keys there are. It needs one core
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
            - {name: state, mountPath: /var/lib/gatekeeper}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: gatekeeper}
        - name: scratch
          emptyDir: {sizeLimit: 16Mi}
  # Not an emptyDir: a worker can't see its sizeLimit, and would be evicted with no alert.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        # At 150 bytes a key, with a fifth left free: 110 million keys, or 180 a second for 7 days.
        resources:
          requests: {storage: 20Gi}
