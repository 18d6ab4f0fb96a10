apiVersion: apps/v1
kind: Deployment
metadata:
  name: workly-dispatcher
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: dispatcher
  template:
    metadata:
      labels:
        app.kubernetes.io/component: dispatcher
    spec:
      containers:
        - name: workly
          args: [serve, --role, dispatcher]
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: workly-dispatcher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: dispatcher
