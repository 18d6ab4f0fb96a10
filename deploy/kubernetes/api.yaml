apiVersion: apps/v1
kind: Deployment
metadata:
  name: workly-api
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: api
  template:
    metadata:
      labels:
        app.kubernetes.io/component: api
    spec:
      containers:
        - name: workly
          args: [serve, --role, api]
          resources:
            requests: { cpu: 500m, memory: 384Mi }
            limits: { memory: 1Gi }
          lifecycle:
            preStop: # Go on answering until the Service has stopped sending requests here.
              exec:
                command: [sleep, "5"]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: workly-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: api
---
apiVersion: v1
kind: Service
metadata:
  name: workly
spec:
  selector:
    app.kubernetes.io/component: api
  ports:
    - name: http
      port: 7337
      targetPort: http
