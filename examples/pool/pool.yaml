# Runs the namespace's Sensors in two shared pods, except those with the label pool: "no".
# Apply it, and see where each Sensor runs with: kubectl get sensors -o wide
apiVersion: tocsin.dev/v1alpha1
kind: SensorPool
metadata:
  name: default
spec:
  selector:
    matchExpressions:
      - {key: pool, operator: NotIn, values: ["no"]}
  replicas: 2
  template:
    container:
      resources:
        requests: {cpu: 250m, memory: 256Mi}
