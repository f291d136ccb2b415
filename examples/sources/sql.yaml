# An event for each new order. The Secret holds a URL such as postgresql://USER:PASSWORD@HOST/shop.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: sql
spec:
  state: {id: sql}
  sql:
    orders:
      urlSecret: {name: shop-db, key: url}
      query: select id, total from orders where id > :cursor order by id limit 1000
      cursor: {column: id, start: 0}
      interval: 5s
