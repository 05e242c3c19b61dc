# A patch: what every worker shares. A pod keeps its name across restarts, and so its Kafka transactional id:
# its successor fences it at once, and readers do not wait for its open transaction to time out.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: any}
spec:
  serviceName: workers
  podManagementPolicy: Parallel
  template:
    metadata:
      labels: {tdtstream/role: worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      containers:
        - name: tdtstream
          env:
            - name: TDTSTREAM_WORKER_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: metrics, containerPort: 9100}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
