# Keeps each service's newest version in a Cassandra table.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-cassandra
spec:
  state: {id: release-cassandra}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: cassandra
        cassandra:
          hosts: [cassandra.example.com]
          keyspace: shop
          statement: insert into versions (service, version) values (:service, :version)
          payload:
            - {src: {dependencyName: release, dataKey: body.service}, dest: service}
            - {src: {dependencyName: release, dataKey: body.version}, dest: version}
