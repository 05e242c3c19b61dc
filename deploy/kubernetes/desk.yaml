# Reachable inside the cluster only. Put an Ingress with TLS in front of it: the token travels with each request.
apiVersion: v1
kind: Service
metadata: {name: desk}
spec:
  selector: {app.kubernetes.io/component: desk}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: desk
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: desk}
  template:
    metadata:
      labels: {app.kubernetes.io/component: desk}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream, serve, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
