# Volumes, claims and the kinds of storage.k8s.io.
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
cases:
  a volume gets its defaults and its protection:
    - {post: $persistentvolumes, body: {spec: {accessModes: [ReadWriteOnce, ReadOnlyMany], capacity: {storage: 1024Mi}, hostPath: {path: /mnt}}}}
    - {get: $persistentvolumes/$id, headers: *table}
    - {merge: $persistentvolumes/$id/status, body: {status: {phase: Bound}}}
    - {delete: $persistentvolumes/$id}
  a volume needs one source, a size and a mode:
    - {post: $persistentvolumes, body: {spec: {accessModes: [ReadWriteOnce, ReadWriteOncePod], capacity: {storage: "0"}}}}
    - {post: $persistentvolumes, body: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a/../b}, csi: {driver: d, volumeHandle: h}}}}
  a storage class is fixed once it is made:
    - {post: $storageclasses, body: {provisioner: example.com/disk, parameters: {tier: fast}}}
    - {get: $storageclasses/$id, headers: *table}
    - {merge: $storageclasses/$id, body: {provisioner: example.com/other, parameters: {tier: slow}, volumeBindingMode: WaitForFirstConsumer}}
    - {merge: $storageclasses/$id, body: {allowVolumeExpansion: true}}
    - {delete: $storageclasses/$id}
  a claim grows only if its class allows it:
    - {post: $storageclasses, body: {provisioner: example.com/disk}, quiet: true}
    - {post: $persistentvolumeclaims, body: {spec: {<<: *claim, storageClassName: $id}}, quiet: true}
    - {merge: $persistentvolumeclaims/a/status, body: {status: {phase: Bound, capacity: {storage: 1Gi}}}, quiet: true}
    - {merge: $persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 3Gi}}}}}
    - {merge: $storageclasses/$id, body: {allowVolumeExpansion: true}, quiet: true}
    - {merge: $persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 3Gi}}}}, until: 200, pick: [.spec]}
    - {merge: $persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 2Gi}}}}, pick: [.spec]}
    - {merge: $persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 1Gi}}}}}
  the two source fields of a claim:
    - {post: "$persistentvolumeclaims?dryRun=All", body: {spec: {<<: *claim, dataSource: {kind: PersistentVolumeClaim, name: b}}}, pick: [.spec]}
    - {post: "$persistentvolumeclaims?dryRun=All", body: {spec: {<<: *claim, dataSource: {apiGroup: example.com, kind: Backup, name: b}}}, pick: [.spec]}
    - {post: "$persistentvolumeclaims?dryRun=All", body: {spec: {<<: *claim, dataSourceRef: {apiGroup: example.com, kind: Backup, name: b}}}, pick: [.spec]}
    - {post: $persistentvolumeclaims, body: {spec: {<<: *claim, dataSourceRef: {kind: Backup, name: b}}}}
  a volume attributes class:
    - {post: $volumeattributesclasses, body: {driverName: csi.example.com}}
    - {post: $volumeattributesclasses, body: {driverName: csi.example.com, parameters: {iops: "100"}}}
    - {get: $volumeattributesclasses/$id, headers: *table}
  a volume attachment:
    - {post: $volumeattachments, body: {spec: {attacher: csi.example.com, nodeName: one, source: {}}}}
    - {post: $volumeattachments, body: {spec: {attacher: csi.example.com, nodeName: one, source: {persistentVolumeName: v}}, status: {attached: true}}}
    - {merge: $volumeattachments/$id/status, body: {status: {attached: true}}}
    - {get: $volumeattachments/$id, headers: *table}
  a CSI driver gets a generation only when it changes:
    - {post: $csidrivers, body: {spec: {}}}
    - {merge: $csidrivers/$id, body: {spec: {podInfoOnMount: true}}}
    - {merge: $csidrivers/$id, body: {spec: {attachRequired: false}}}
    - {get: $csidrivers/$id, headers: *table}
  a CSI node and a storage capacity:
    - {post: $csinodes, body: {spec: {drivers: [{name: csi.example.com, nodeID: one}]}}}
    - {get: $csinodes/$id, headers: *table}
    - {post: $csistoragecapacities, body: {storageClassName: fast, capacity: 1Ti}}
    - {get: $csistoragecapacities/a, headers: *table}
