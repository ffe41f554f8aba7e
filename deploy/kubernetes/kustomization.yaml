# See docs/guides/production.md. The Secret is not listed: secret.example.yaml shows what it holds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - disruption-budget.yaml
  - service.yaml
  - stateful-set.yaml
images:
  - name: gatekeeper
    newName: registry.example.com/gatekeeper
    newTag: "0.1.0"
# Settings are read once, at start. A generated name changes with the content, which replaces the pods.
configMapGenerator:
  - name: gatekeeper
    files: [gatekeeper.yaml]
