# A base to build on. It needs a Secret named workly, and an image: see docs/self-hosting.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: workly
    includeSelectors: true

resources:
  - api.yaml
  - dispatcher.yaml

patches:
  - path: shared-pod.yaml
    target:
      kind: Deployment

configMapGenerator:
  - name: workly
    literals:
      # One process to a pod, so that replicas are what scales, and not the size of the node.
      - WORKLY_API_PROCESSES=1
      - WORKLY_DISPATCHER_PROCESSES=1
      - WORKLY_METRICS_PORT=9090
      - WORKLY_SHUTDOWN_TIMEOUT=25s
