# A case that names an address or a node port frees it again, because recording plays it twice.
shared:
  - &table {accept: "application/json;as=Table;g=meta.k8s.io;v=v1"}
  - &cells [".rows[*].cells"]
  - &spec [.spec]
  - &web {selector: {app: a}, ports: [{port: 80}]}
  - &backend {service: {name: web, port: {number: 80}}}
cases:
  a minimal Service gets an address:
    - {post: $services, body: {spec: *web}}
    - {get: $services, headers: *table}
    - {delete: $services/a}
  two Services get two addresses:
    - {post: $services, body: {spec: *web}, pick: [.spec.clusterIP]}
    - {post: $services, body: {metadata: {name: b}, spec: *web}, pick: [.spec.clusterIP]}
  an address is held by one Service at a time:
    - {post: $services, body: {spec: {<<: *web, clusterIP: 10.96.0.50}}, pick: *spec}
    - {post: $services, body: {metadata: {name: b}, spec: {<<: *web, clusterIP: 10.96.0.50}}}
    - {delete: $services/a, quiet: true}
    - {post: $services, body: {metadata: {name: b}, spec: {<<: *web, clusterIP: 10.96.0.50}}, until: 201, pick: *spec}
    - {delete: $services/b, quiet: true}
  an address must be in the cluster's range:
    - {post: $services, body: {spec: {<<: *web, clusterIP: 192.168.0.1}}}
    - {post: $services, body: {spec: {<<: *web, clusterIP: 10.96.0.0}}}
    - {post: $services, body: {spec: {<<: *web, clusterIP: nonsense}}}
    - {post: $services, body: {spec: {<<: *web, clusterIPs: [10.96.0.51]}}}
  a dry run holds no address:
    - {post: "$services?dryRun=All", body: {spec: {<<: *web, clusterIP: 10.96.0.52}}, pick: *spec}
    - {post: $services, body: {metadata: {name: b}, spec: {<<: *web, clusterIP: 10.96.0.52}}, pick: *spec}
    - {delete: $services/b, quiet: true}
  an address stays through updates:
    - {post: $services, body: {spec: *web}, pick: *spec}
    - {put: $services/a, body: {spec: {<<: *web, sessionAffinity: ClientIP}}, pick: *spec}
    - {merge: $services/a, body: {spec: {clusterIP: 10.96.0.53}}}
    - {merge: $services/a, body: {spec: {clusterIP: None}}}
  applying a Service twice changes nothing:
    - {apply: "$services/a?fieldManager=m", body: {spec: {<<: *web, type: NodePort}}}
    - {apply: "$services/a?fieldManager=m", body: {spec: {<<: *web, type: NodePort}}}
  a Service is created by an update:
    - {put: $services/a, body: {spec: *web}, pick: *spec}
  a headless Service:
    - {post: $services, body: {spec: {clusterIP: None, selector: {app: a}}}, pick: *spec}
    - {post: $services, body: {metadata: {name: b}, spec: {clusterIP: None}}, pick: *spec}
    - {post: $services, body: {metadata: {name: c}, spec: {<<: *web, clusterIP: None, type: NodePort}}}
    - {get: "$services?fieldSelector=spec.clusterIP=None", headers: *table, pick: *cells}
  an ExternalName Service has no address:
    - {post: $services, body: {spec: {type: ExternalName}}}
    - {post: $services, body: {spec: {type: ExternalName, externalName: db.example., clusterIP: 10.96.0.54}}}
    - {post: $services, body: {spec: {type: ExternalName, externalName: db.example.}}, pick: *spec}
    - {get: "$services?fieldSelector=spec.type=ExternalName", headers: *table, pick: *cells}
  becoming an ExternalName frees the address:
    - {post: $services, body: {spec: {<<: *web, clusterIP: 10.96.0.55}}, quiet: true}
    - {merge: $services/a, body: {spec: {type: ExternalName, externalName: db.example}}, pick: *spec}
    - {post: $services, body: {metadata: {name: b}, spec: {<<: *web, clusterIP: 10.96.0.55}}, until: 201, quiet: true}
    - {merge: $services/a, body: {spec: {type: ClusterIP, externalName: null}}, pick: *spec}
    - {delete: $services/b, quiet: true}
  each port of a NodePort Service gets one:
    - post: $services
      body: {spec: {type: NodePort, ports: [{name: a, port: 80, targetPort: http}, {name: b, port: 81, nodePort: 30011}]}}
      pick: *spec
    - {put: $services/a, body: {spec: {type: NodePort, ports: [{name: b, port: 81}, {name: c, port: 82}, {name: a, port: 80}]}}, pick: *spec}
    - {get: $services, headers: *table, pick: *cells}
    - {delete: $services/a, quiet: true}
  one node port serves both protocols of a port:
    - {post: $services, body: {spec: {type: NodePort, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}}, pick: [.spec.ports]}
  a node port is held by one Service at a time:
    - {post: $services, body: {spec: {type: NodePort, ports: [{port: 80, nodePort: 30012}]}}, quiet: true}
    - {post: $services, body: {metadata: {name: b}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30012}]}}}
    - {merge: $services/a, body: {spec: {type: ClusterIP}}, pick: *spec}
    - {post: $services, body: {metadata: {name: b}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30012}]}}, until: 201, quiet: true}
    - {delete: $services/b, quiet: true}
  a node port must be in range, on the right type:
    - {post: $services, body: {spec: {type: NodePort, ports: [{port: 80, nodePort: 8080}]}}}
    - {post: $services, body: {spec: {ports: [{port: 80, nodePort: 30013}]}}}
  a LoadBalancer waits for its address:
    - {post: $services, body: {spec: {<<: *web, type: LoadBalancer, externalTrafficPolicy: Local}}, pick: *spec}
    - {get: $services, headers: *table, pick: *cells}
    - {merge: $services/a/status, body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: lb.example}]}}}, pick: [.status]}
    - {get: $services, headers: *table, pick: *cells}
    - {merge: $services/a, body: {spec: {type: ClusterIP}}, pick: [.spec, .status]}
    - {merge: $services/a/status, body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}}
  a LoadBalancer may do without node ports:
    - {post: $services, body: {spec: {<<: *web, type: LoadBalancer, allocateLoadBalancerNodePorts: false, externalIPs: [192.0.2.2]}}, pick: *spec}
    - {get: $services, headers: *table, pick: *cells}
  a Service's ports are checked:
    - {post: $services, body: {}}
    - {post: $services, body: {spec: {ports: [{port: 80}, {port: 80}]}}}
    - {post: $services, body: {spec: {ports: [{name: Web, port: 70000, protocol: HTTP, targetPort: "8080"}]}}}
    - {post: $services, body: {spec: {ports: [{name: a, port: 1}, {name: a, port: 2}]}}}
  a Service's name and policies are checked:
    - {post: $services, body: {metadata: {name: 1st}, spec: *web}}
    - {post: $services, body: {spec: {<<: *web, type: Headless, sessionAffinity: Cookie, selector: {a: "b c"}}}}
    - {post: $services, body: {spec: {<<: *web, externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: true}}}
    - {post: $services, body: {spec: {<<: *web, externalIPs: [127.0.0.1]}}}
  the cluster has one address family:
    - {post: $services, body: {spec: {<<: *web, ipFamilyPolicy: RequireDualStack}}}
    - {post: $services, body: {spec: {<<: *web, ipFamilies: [IPv6]}}}
    - {post: $services, body: {spec: {<<: *web, ipFamilyPolicy: PreferDualStack}}, pick: *spec}

  Endpoints are created by an update:
    - put: $endpoints/a
      body: {subsets: [{addresses: [{ip: 10.0.0.2}, {ip: 10.0.0.1, targetRef: {kind: Pod, name: p}}], ports: [{name: b, port: 81}, {name: a, port: 80}]}]}
    - {get: $endpoints, headers: *table}
    - {put: $endpoints/a, body: {}}
    - {get: $endpoints, headers: *table, pick: *cells}
    - {delete: $endpoints/a}
  Endpoints are checked:
    - {post: $endpoints, body: {subsets: [{ports: [{port: 0}, {port: 1, protocol: HTTP}]}]}}
    - {post: $endpoints, body: {subsets: [{addresses: [{ip: db.example}]}]}, pick: [".details.causes[0].field"]}
    - {post: $endpoints, body: {subsets: [{addresses: [{ip: 127.0.0.1}, {ip: 169.254.1.1}]}]}}

  an Ingress with rules:
    - post: $ingresses
      body:
        spec:
          ingressClassName: nginx
          tls: [{hosts: ["*.example.com"], secretName: tls}]
          rules:
            - {host: "*.example.com", http: {paths: [{path: /, pathType: Prefix, backend: *backend}]}}
            - {host: b.example.com}
    - {merge: $ingresses/a/status, body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}, pick: [.status, .metadata.generation]}
    - {get: $ingresses, headers: *table}
  an Ingress with only a default:
    - {post: $ingresses, body: {spec: {defaultBackend: *backend}}, quiet: true}
    - {put: $ingresses/a, body: {spec: {defaultBackend: {service: {name: web, port: {name: http}}}}}, pick: [.metadata.generation]}
    - {get: $ingresses, headers: *table, pick: *cells}
    - {delete: $ingresses/a}
  an Ingress is checked:
    - {post: $ingresses, body: {}}
    - {post: $ingresses, body: {spec: {rules: [{host: 10.0.0.1}, {host: Bad_Host, http: {}}]}}}
    - post: $ingresses
      body:
        spec:
          rules:
            - http:
                paths:
                  - {path: /, backend: *backend}
                  - {path: relative, pathType: Exact, backend: {}}
                  - {path: /, pathType: Regex, backend: {service: {name: web}}}
                  - {path: /, pathType: Prefix, backend: {service: {port: {name: http, number: 80}}}}
