shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
cases:
  a ConfigMap drops empty maps and keeps a false pointer:
    - {post: $configmaps, body: {data: {}, binaryData: null, immutable: false}}
  a ConfigMap holds text and bytes:
    - {post: $configmaps, body: {data: {empty: "", nothing: null, app.conf: "键=值\n"}, binaryData: {raw: "AAEC\n/w=="}}}
    - {get: $configmaps, headers: *table}
  a ConfigMap's keys are file names:
    - {post: $configmaps, body: {data: {"a/b": x, "..": x, ".": x, "..a": x, "": x, "${k*254}": x}}}
    - {post: $configmaps, body: {data: {twice: x}, binaryData: {twice: eA==}}}
  a ConfigMap holds a mebibyte at most:
    - {post: $configmaps, body: {data: {big: "${x*1048577}"}}}
    - {post: $configmaps, body: {data: {big: "${x*1048576}"}}}
  values of the wrong type are a bad request:
    - {post: $configmaps, body: {data: {port: 80}}}
    - {post: $configmaps, body: {data: [a]}}
    - {post: $configmaps, body: {immutable: "true"}}
    - {post: $configmaps, body: {binaryData: {raw: "not base64"}}}
  a patch to the wrong type is refused:
    - {post: $configmaps, body: {}, quiet: true}
    - {merge: $configmaps/a, body: {data: {port: 80}}}
    - {strategic: $configmaps/a, body: {data: {port: 80}}}
    - {jsonpatch: $configmaps/a, body: [{op: add, path: /data, value: 1}]}
  unknown fields are dropped, named or refused:
    - {post: $configmaps, body: {spec: {a: 1}, Data: {a: b}}}
    - {post: "$configmaps?fieldValidation=Strict", body: {metadata: {name: b}, spec: {a: 1}}}
    - {post: "$configmaps?fieldValidation=Ignore", body: {metadata: {name: c}, spec: {a: 1}}}
  an immutable ConfigMap keeps its data and may be labelled:
    - {post: $configmaps, body: {immutable: true, data: {a: b}}, quiet: true}
    - {merge: $configmaps/a, body: {immutable: false, data: {a: c}, binaryData: {b: eA==}}}
    - {merge: $configmaps/a, body: {metadata: {labels: {a: b}}}}
    - {delete: $configmaps/a}
  a ConfigMap is updated without a version, and not created by an update:
    - {put: $configmaps/a, body: {data: {a: b}}}
    - {post: $configmaps, body: {}, quiet: true}
    - {put: $configmaps/a, body: {data: {a: b}}}
  a built-in kind needs no apiVersion or kind in its body:
    - {post: $configmaps, exact: true, body: {metadata: {name: a}}}
    - {post: $configmaps, exact: true, body: {apiVersion: v1, kind: Secret, metadata: {name: b}}}
  the items of a built-in list have no kind:
    - {post: $configmaps, body: {data: {a: b}}, quiet: true}
    - {get: $configmaps}
    - {delete: $configmaps}
  a ConfigMap has no status or scale:
    - {post: $configmaps, body: {}, quiet: true}
    - {get: $configmaps/a/status}
    - {get: $configmaps/a/scale}
    - {get: "$configmaps?fieldSelector=data.a=b"}

  a Secret is Opaque by default:
    - {post: $secrets, body: {}}
  stringData overrides data and is never returned:
    - {post: $secrets, body: {data: {a: eA==, b: eA==}, stringData: {b: 密码, c: ""}}}
    - {strategic: $secrets/a, body: {stringData: {d: new}}}
    - {get: $secrets, headers: *table}
  stringData can be applied:
    - {apply: "$secrets/a?fieldManager=m", body: {stringData: {a: one}}}
    - {apply: "$secrets/a?fieldManager=m", body: {stringData: {a: two}}}
  a Secret's type decides its keys:
    - {post: $secrets, body: {type: kubernetes.io/tls}}
    - {post: $secrets, body: {type: kubernetes.io/basic-auth}}
    - {post: $secrets, body: {type: kubernetes.io/ssh-auth, stringData: {ssh-privatekey: ""}}}
    - {post: $secrets, body: {type: kubernetes.io/dockercfg}}
    - {post: $secrets, body: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{"}}}
    - {post: $secrets, body: {type: kubernetes.io/service-account-token}}
    - {post: $secrets, body: {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}}
  a Secret's keys and size are limited:
    - {post: $secrets, body: {stringData: {"a b": x}}}
    - {post: $secrets, body: {stringData: {big: "${x*1048577}"}}}
    - {post: $secrets, body: {stringData: {big: "${x*1048576}"}}}
  a Secret's type never changes:
    - {post: $secrets, body: {type: helm.sh/release.v1, immutable: true}, quiet: true}
    - {merge: $secrets/a, body: {type: Opaque, stringData: {a: b}}}
    - {delete: $secrets/a}
  Secrets are selected by type:
    - {post: $secrets, body: {type: helm.sh/release.v1}, quiet: true}
    - {post: $secrets, body: {metadata: {name: b}}, quiet: true}
    - {get: "$secrets?fieldSelector=type=Opaque", pick: [".items[*].metadata.name"]}
    - {get: "$secrets?fieldSelector=type!=Opaque", pick: [".items[*].metadata.name"]}

  a ServiceAccount keeps only its secrets' names:
    - post: $serviceaccounts
      body: {secrets: [{name: s, namespace: x, kind: Secret}], imagePullSecrets: [{name: p}], automountServiceAccountToken: false}
    - {get: $serviceaccounts, headers: *table}
    - {delete: $serviceaccounts/a}

  a Namespace starts active, labelled and with its finalizer:
    - {post: $namespaces, body: {metadata: {name: $id-x}, spec: {finalizers: [example.com/own]}, status: {phase: Terminating}}}
    - {get: $namespaces/$id-x, headers: *table}
    - {get: "$namespaces?fieldSelector=status.phase=Active,metadata.name=$id-x", pick: [".items[*].metadata.name"]}
  a Namespace's name is a label, and its finalizers are qualified:
    - {post: $namespaces, body: {metadata: {name: a.b}}}
    - {post: $namespaces, body: {metadata: {name: $id-x}, spec: {finalizers: [own]}}}
  only finalize changes a Namespace's finalizers:
    - {post: $namespaces, body: {metadata: {name: $id-x}}, quiet: true}
    - {merge: $namespaces/$id-x, body: {metadata: {labels: {kubernetes.io/metadata.name: other}}, spec: {finalizers: []}}, as: kept}
    - {put: $namespaces/$id-x/finalize, from: kept, body: {spec: {finalizers: [example.com/own]}}}
  a Namespace's phase follows its deletion:
    - {merge: $namespaces/$ns/status, body: {status: {phase: Terminating}}}
    - {merge: $namespaces/$ns/status, body: {status: {conditions: [{type: Checked, status: "True"}]}}, pick: [.status]}

  a Lease keeps microseconds:
    - post: $leases
      body: {spec: {holderIdentity: me, leaseDurationSeconds: 15, leaseTransitions: 0, renewTime: "2020-01-02T03:04:05.000600+08:00"}}
    - {get: $leases, headers: *table}
    - {delete: $leases/a}
  a Lease's times and counts are checked:
    - {post: $leases, body: {spec: {renewTime: "2020-01-02T03:04:05Z"}}}
    - {post: $leases, body: {spec: {leaseDurationSeconds: 0, leaseTransitions: -1}}}
    - {post: $leases, body: {spec: {leaseDurationSeconds: 2147483648}}}
  a Lease is created by an update, and then needs its version:
    - {put: $leases/a, body: {spec: {holderIdentity: one}}, as: first}
    - {put: $leases/a, body: {spec: {holderIdentity: two}}}
    - {put: $leases/a, from: first, body: {spec: {holderIdentity: two}}}
    - {put: $leases/a, from: first, body: {spec: {holderIdentity: three}}}
  a deleted Lease is not brought back by its last holder:
    - {post: $leases, body: {}, as: first}
    - {delete: $leases/a, quiet: true}
    - {put: $leases/a, from: first}
    - {merge: $leases/a, body: {spec: {holderIdentity: one}}}
  a Lease ignores coordinated election:
    - {post: $leases, body: {spec: {strategy: OldestEmulationVersion, preferredHolder: me}}, pick: [.spec]}
