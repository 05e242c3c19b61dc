# kubectl apply -k deploy/kubernetes. Kafka, Redis and PostgreSQL are yours to provide.
# TDTSTREAM_REDIS, TDTSTREAM_DATABASE and TDTSTREAM_TOKEN go in the Secret `tdtstream`. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tdtstream

resources: [namespace.yaml, init.yaml, workers.yaml, desk.yaml]

# With KEDA installed, this scales ingest and score on their lag:
# components: [autoscaling]

images:
  - {name: tdtstream, newName: registry.example/tdtstream, newTag: 0.2.0}

configMapGenerator:
  - name: settings
    literals:
      - TDTSTREAM_KAFKA=kafka.kafka:9092
      - TDTSTREAM_NAMESPACE=tdtstream
      - TDTSTREAM_PROFILE=default
      - TDTSTREAM_SHARDS=1
      - PARTITIONS=6
  - name: alerts
    files: [alerts.toml]

patches:
  - path: every-pod.yaml
    target: {labelSelector: app.kubernetes.io/name=tdtstream, kind: "Job|StatefulSet|Deployment"}
  - path: every-worker.yaml
    target: {kind: StatefulSet}
