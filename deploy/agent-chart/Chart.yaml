apiVersion: v2
name: bcs-agent
description: Agents that dial out to a gateway, so that it can serve a cluster that takes no inbound connection
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
