apiVersion: v1
kind: Service
metadata:
  name: resourcemanager
spec:
  selector: {app: yarn, role: resourcemanager}
  ports:
    - {name: scheduler, port: 8030}
    - {name: tracker, port: 8031}
    - {name: clients, port: 8032}
    - {name: web, port: 8088}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: resourcemanager
spec:
  replicas: 1
  # Two at once would each hand out the same nodes.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: yarn, role: resourcemanager}
  template:
    metadata:
      labels: {app: yarn, role: resourcemanager}
    spec:
      containers:
        - name: resourcemanager
          image: apache/hadoop:3.4.1
          args: [yarn, resourcemanager]
          envFrom:
            - configMapRef: {name: yarn}
          readinessProbe:
            httpGet: {path: /ws/v1/cluster/info, port: 8088}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
