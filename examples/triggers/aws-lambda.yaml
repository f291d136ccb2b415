# Invokes a function for each release, with the pod's own AWS identity.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-aws-lambda
spec:
  state: {id: release-aws-lambda}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: aws-lambda
        awsLambda:
          functionName: purge-cache
          region: eu-west-1
          payload:
            - {src: {dependencyName: release, dataKey: body.service}, dest: service}
