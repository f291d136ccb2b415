# Records each release in a table, once, even if its firing is repeated.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-sql
spec:
  state: {id: release-sql}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: sql
        sql:
          urlSecret: {name: shop-db, key: url}
          statement: insert into releases (firing, service) values (:firing, :service) on conflict (firing) do nothing
          payload:
            - {src: {dependencyName: release, dataKey: body.service}, dest: service}
