# The Hadoop image turns these variables into its XML files.
apiVersion: v1
kind: ConfigMap
metadata:
  name: yarn
data:
  YARN-SITE.XML_yarn.resourcemanager.hostname: resourcemanager
  YARN-SITE.XML_yarn.resourcemanager.bind-host: 0.0.0.0
  YARN-SITE.XML_yarn.nodemanager.resource.memory-mb: "3072"
  YARN-SITE.XML_yarn.nodemanager.resource.cpu-vcores: "2"
  CAPACITY-SCHEDULER.XML_yarn.scheduler.capacity.root.queues: default
  CAPACITY-SCHEDULER.XML_yarn.scheduler.capacity.root.default.capacity: "100"
