# The tag of the images. Empty means the chart's appVersion.
version: ""

# Frontends plan queries and elect a leader, so their number is odd.
frontend:
  replicas: 3
  storage: 20Gi
  # The lines of fe.conf.
  settings:
    query_port: 9030

# Backends store the data and run the queries.
backend:
  replicas: 3
  storage: 200Gi

# Compute nodes run queries and store nothing. With none, they are left out.
compute:
  replicas: 0
