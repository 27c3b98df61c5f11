apiVersion: checks.example.com/v1
kind: Probe
metadata:
  name: smoke
spec:
  template:
    containers:
      - name: web
        image: busybox:1.37
        command: [wget, --spider, $(URL)]
  configs:
    - name: web
      env:
        - {name: URL, value: "http://guestbook-frontend:3000"}
---
apiVersion: checks.example.com/v1
kind: Probe
metadata:
  name: network
spec:
  policy:
    runInterval: 45
  template:
    containers:
      - name: dns
        image: busybox:1.37
        command: [timeout, $(SECONDS), nslookup, $(HOST)]
      - name: port
        image: busybox:1.37
        command: [timeout, $(SECONDS), nc, -z, $(HOST), "3306"]
  configs:
    - name: limits
      env:
        - {name: SECONDS, value: "5"}
    - name: dns
      env:
        - {name: HOST, value: guestbook-backend}
    - name: port
      env:
        - {name: HOST, value: guestbook-database}
