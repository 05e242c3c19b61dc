# No `replicas` is set, so that applying this again does not undo `kubectl scale` or the autoscaler.
apiVersion: v1
kind: Service
metadata: {name: workers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {tdtstream/role: worker}
  ports:
    - {name: metrics, port: 9100}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ingest
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, ingest]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: score
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: score}
  template:
    metadata:
      labels: {app.kubernetes.io/component: score}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, score]
          env: # a pod's shard is its number, modulo TDTSTREAM_SHARDS
            - name: TDTSTREAM_SHARD
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: develop
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: develop}
  template:
    metadata:
      labels: {app.kubernetes.io/component: develop}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, develop]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: discover
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: discover}
  template:
    metadata:
      labels: {app.kubernetes.io/component: discover}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, discover]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: feeds
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: feeds}
  template:
    metadata:
      labels: {app.kubernetes.io/component: feeds}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, feeds]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: archive
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: archive}
  template:
    metadata:
      labels: {app.kubernetes.io/component: archive}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, archive]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: notify
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: notify}
  template:
    metadata:
      labels: {app.kubernetes.io/component: notify}
    spec:
      containers:
        - name: tdtstream
          command: [tdtstream-worker, notify, --alerts, /etc/tdtstream/alerts.toml]
          volumeMounts:
            - {name: alerts, mountPath: /etc/tdtstream, readOnly: true}
      volumes:
        - name: alerts
          configMap: {name: alerts}
