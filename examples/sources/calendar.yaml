# A heartbeat, and a weekday report that is made up for after an outage of up to a day.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: calendar
spec:
  state: {id: calendar}
  calendar:
    heartbeat:
      interval: 10s
    report:
      schedule: 30 8 * * MON-FRI
      timezone: Europe/Paris
      exclusionDates: ["2027-12-24", "2027-12-31"]
      persistence:
        catchup: {enabled: true, maxDuration: 24h}
