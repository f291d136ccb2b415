# Emits an event for each CSV file that is new or changed on a partner's SFTP server.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: sftp
spec:
  state: {id: sftp}
  sftp:
    delivery:
      address: {name: partner, key: address}
      username: {name: partner, key: username}
      sshKeySecret: {name: partner, key: private-key}
      hostKey: {name: partner, key: host-key} # what ssh-keyscan prints
      eventType: CREATE
      watchPathConfig: {directory: /outgoing, pathRegexp: '\.csv$'}
      pollIntervalDuration: 30s
