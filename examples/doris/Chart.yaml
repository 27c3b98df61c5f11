apiVersion: v2
name: doris
description: An Apache Doris cluster, described by a DorisCluster
version: 0.1.0
appVersion: 2.1.8
