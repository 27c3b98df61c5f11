apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodemanager
spec:
  replicas: 2
  selector:
    matchLabels: {app: yarn, role: nodemanager}
  template:
    metadata:
      labels: {app: yarn, role: nodemanager}
    spec:
      containers:
        - name: nodemanager
          image: apache/hadoop:3.4.1
          args: [yarn, nodemanager]
          envFrom:
            - configMapRef: {name: yarn}
          env:
            # A Deployment's Pods have no names in DNS, so each registers under its address.
            - name: YARN-SITE.XML_yarn.nodemanager.hostname
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          resources:
            requests: {cpu: "2", memory: 4Gi}
