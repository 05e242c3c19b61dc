# Safe to repeat. The finished Job deletes itself, so that the next `kubectl apply` can make it anew.
apiVersion: batch/v1
kind: Job
metadata:
  name: init
  labels: {app.kubernetes.io/name: tdtstream}
spec:
  backoffLimit: 6
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: tdtstream
          command: [tdtstream, init, --partitions, $(PARTITIONS)]
          env: # named here so that the Job says so if the Secret lacks it
            - name: TDTSTREAM_DATABASE
              valueFrom: {secretKeyRef: {name: tdtstream, key: TDTSTREAM_DATABASE}}
