# All that the operator may do, in the namespace that this file is applied to.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: visitors-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: visitors-operator
rules:
  - {apiGroups: [apps.example.com], resources: [visitorsapps], verbs: [list, watch]}
  - {apiGroups: [apps.example.com], resources: [visitorsapps/status], verbs: [patch]}
  # An apply is a patch, and needs create as well when the object is new.
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch]}
  - {apiGroups: [""], resources: [services, secrets], verbs: [get, list, watch, create, patch]}
  # A create cannot be limited to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [visitors-operator], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: visitors-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: visitors-operator}
subjects:
  - {kind: ServiceAccount, name: visitors-operator}
