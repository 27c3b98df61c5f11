apiVersion: logging.example.com/v1
kind: BcsLogConfig
metadata:
  name: everything
  namespace: shop
spec:
  dataId: 1001
---
apiVersion: logging.example.com/v1
kind: BcsLogConfig
metadata:
  name: checkout
  namespace: shop
  labels:
    team: payments
spec:
  configType: custom
  workload:
    kind: Deployment
    name: checkout
    containers: [server]
  dataId: 1002
  stdout: false
  logPaths:
    - /var/log/checkout/*.log
  logTags:
    service: 结算
  retentionDays: 90
