# One ingest worker for every 2,000 unread records, up to the number of partitions: more would have nothing to read.
# The lag is the workers' own. KEDA's Kafka scaler would count each partition's commit marker as an unread record.
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: ingest}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: ingest}
  minReplicaCount: 1
  maxReplicaCount: 6
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: sum(max by (partition) (tdtstream_lag_records{stage="ingest"}))
        threshold: "2000"
