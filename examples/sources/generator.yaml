# A hundred made-up readings, five a second, the same on every fresh start.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: generator
spec:
  state: {id: generator}
  generator:
    reading:
      format:
        freezer: "['north', 'south']"
        celsius: N(-18, 1.5)
        door: {openSeconds: U(30)}
      timer: {rate: 5, times: 100, delay: 1s}
      seed: 1
