# What the API's pods and the dispatchers' have in common. It is patched into both deployments.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: both
spec:
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # The API's preStop, WORKLY_SHUTDOWN_TIMEOUT, 5 s to record the last results, and 5 s to spare.
      terminationGracePeriodSeconds: 40
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: workly
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: workly
          image: workly
          envFrom:
            - configMapRef:
                name: workly
            - secretRef:
                name: workly
          env:
            # Named, so that a Secret without it stops the pod and does not leave the API open.
            - name: WORKLY_API_KEY
              valueFrom:
                secretKeyRef:
                  name: workly
                  key: WORKLY_API_KEY
          ports:
            - name: http
              containerPort: 7337
            - name: metrics
              containerPort: 9090
          startupProbe: # Five minutes, for a migration.
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe: # Not /readyz: a restart does not cure a database that is down.
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
