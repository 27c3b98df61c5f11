apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "bcs.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "bcs.selector" . | nindent 6 }}
