# Each body is what kubectl 1.34 sent for the command that names its case.
shared:
  - &protobuf {content-type: application/vnd.kubernetes.protobuf}
cases:
  kubectl create configmap a --from-literal=k=值 --from-literal=empty=:
    - post: $configmaps
      headers: *protobuf
      base64: azhzAAoPCgJ2MRIJQ29uZmlnTWFwEigKEQoBYRIAGgAiACoAMgA4AEIAEgkKBWVtcHR5EgASCAoBaxID5YC8GgAiAA==
  kubectl create secret generic a --from-literal=k=v:
    - post: $secrets
      headers: *protobuf
      base64: azhzAAoMCgJ2MRIGU2VjcmV0Eh0KEQoBYRIAGgAiACoAMgA4AEIAEgYKAWsSAXYaABoAIgA=
  kubectl create serviceaccount a:
    - post: $serviceaccounts
      headers: *protobuf
      base64: azhzAAoUCgJ2MRIOU2VydmljZUFjY291bnQSEwoRCgFhEgAaACIAKgAyADgAQgAaACIA
  kubectl create service nodeport a --tcp=80:http:
    - post: $services
      headers: *protobuf
      base64: azhzAAoNCgJ2MRIHU2VydmljZRJlChsKAWESABoAIgAqADIAOABCAFoICgNhcHASAWESQgoeCgc4MC1odHRwEgNUQ1AYUCIKCAEQABoEaHR0cCgAEggKA2FwcBIBYRoAIghOb2RlUG9ydDoAQgBSAFoAYABoABoCCgAaACIA
  kubectl create deployment a --image=app --replicas=0 --port=80:
    - post: $deployments
      headers: *protobuf
      base64: azhzAAoVCgdhcHBzL3YxEgpEZXBsb3ltZW50EqsBChsKAWESABoAIgAqADIAOABCAFoICgNhcHASAWESfggAEgoKCAoDYXBwEgFhGmYKGgoAEgAaACIAKgAyADgAQgBaCAoDYXBwEgFhEkgSKgoDYXBwEgNhcHAqADIKCgAQABhQIgAqAEIAagByAIABAIgBAJABAKIBABoAMgBCAEoAUgBYAGAAaACCAQCKAQCaAQDCAQAiAgoAKAA4ABoMCAAQABgAIAAoADgAGgAiAA==
  kubectl create job a --image=app -- sh -c true:
    - post: $jobs
      headers: *protobuf
      base64: azhzAAoPCghiYXRjaC92MRIDSm9iEoIBChEKAWESABoAIgAqADIAOABCABJjMmEKEAoAEgAaACIAKgAyADgAQgASTRIqCgFhEgNhcHAaAnNoGgItYxoEdHJ1ZSoAQgBqAHIAgAEAiAEAkAEAogEAGgVOZXZlcjIAQgBKAFIAWABgAGgAggEAigEAmgEAwgEAGgggACgAMAA6ABoAIgA=
  kubectl create cronjob a --image=app --schedule=@daily:
    - post: $cronjobs
      headers: *protobuf
      base64: azhzAAoTCghiYXRjaC92MRIHQ3JvbkpvYhKRAQoRCgFhEgAaACIAKgAyADgAQgASegoGQGRhaWx5GgAqbgoRCgFhEgAaACIAKgAyADgAQgASWTJXChAKABIAGgAiACoAMgA4AEIAEkMSHAoBYRIDYXBwKgBCAGoAcgCAAQCIAQCQAQCiAQAaCU9uRmFpbHVyZTIAQgBKAFIAWABgAGgAggEAigEAmgEAwgEAGgAaACIA
  kubectl create role a --verb=get --resource=pods:
    - post: $roles
      headers: *protobuf
      base64: azhzAAokChxyYmFjLmF1dGhvcml6YXRpb24uazhzLmlvL3YxEgRSb2xlEiIKEQoBYRIAGgAiACoAMgA4AEIAEg0KA2dldBIAGgRwb2RzGgAiAA==
  kubectl create rolebinding a --role=r --user=u:
    - post: $rolebindings
      headers: *protobuf
      base64: azhzAAorChxyYmFjLmF1dGhvcml6YXRpb24uazhzLmlvL3YxEgtSb2xlQmluZGluZxJhChEKAWESABoAIgAqADIAOABCABImCgRVc2VyEhlyYmFjLmF1dGhvcml6YXRpb24uazhzLmlvGgF1IgAaJAoZcmJhYy5hdXRob3JpemF0aW9uLms4cy5pbxIEUm9sZRoBchoAIgA=
  kubectl create ingress a --rule=a.example/*=web:80,tls=s:
    - post: $ingresses
      headers: *protobuf
      base64: azhzAAofChRuZXR3b3JraW5nLms4cy5pby92MRIHSW5ncmVzcxJWChEKAWESABoAIgAqADIAOABCABI9Eg4KCWEuZXhhbXBsZRIBcxorCglhLmV4YW1wbGUSHgocChoKAS8SDSILCgN3ZWISBAoAEFAaBlByZWZpeBoCCgAaACIA
  kubectl create poddisruptionbudget a --selector=app=a --min-available=50%:
    - post: $poddisruptionbudgets
      headers: *protobuf
      base64: azhzAAogCglwb2xpY3kvdjESE1BvZERpc3J1cHRpb25CdWRnZXQSOAoRCgFhEgAaACIAKgAyADgAQgASFwoJCAEQABoDNTAlEgoKCAoDYXBwEgFhGgoIABgAIAAoADAAGgAiAA==

  # These bodies were assembled field by field.
  DeleteOptions with a wrong uid, then with a dry run:
    - {post: $configmaps, body: {}, quiet: true}
    - {delete: $configmaps/a, headers: *protobuf, base64: azhzAAoTCgJ2MRINRGVsZXRlT3B0aW9ucxIJEgcKBW90aGVy}
    - {delete: $configmaps/a, headers: *protobuf, base64: azhzAAoTCgJ2MRINRGVsZXRlT3B0aW9ucxIFKgNBbGw=}
    - {get: $configmaps/a, quiet: true}
  a Scale of three:
    - post: $replicasets
      quiet: true
      body: {spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
    - {put: $replicasets/a/scale, headers: *protobuf, base64: azhzAAoXCg5hdXRvc2NhbGluZy92MRIFU2NhbGUSCQoDCgFhEgIIAw==}
  a field from a newer client is skipped:
    - {post: $configmaps, headers: *protobuf, base64: azhzAAoPCgJ2MRIJQ29uZmlnTWFwEgoKAwoBYXoDbmV3}
  a body that is cut short, of another kind or not protobuf is refused:
    - {post: $configmaps, headers: *protobuf, base64: azhzAAoPCgJ2MRIJQ29uZmlnTWFwEgYKBQoDYWI=}
    - {post: $configmaps, headers: *protobuf, base64: azhzAAoMCgJ2MRIGU2VjcmV0EgUKAwoBYQ==}
    - {post: $configmaps, headers: *protobuf, raw: "{}"}
