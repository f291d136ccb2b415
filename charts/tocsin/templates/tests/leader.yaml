apiVersion: v1
kind: Pod
metadata:
  name: {{ include "tocsin.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: tocsin
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  containers:
    - name: test
      image: {{ include "tocsin.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - python
        - -c
        - |
          # The Service picks a replica for each request, so ask until the leader answers.
          import sys, time, urllib.request
          url = "http://{{ include "tocsin.fullname" . }}.{{ .Release.Namespace }}.svc:7777/metrics"
          for _ in range(60):
              try:
                  if b"\ntocsin_operator_leader 1" in urllib.request.urlopen(url, timeout=5).read():
                      sys.exit(0)
              except OSError as error:
                  print(error)
              time.sleep(1)
          sys.exit("no operator pod holds the Lease")
      resources:
        requests: {cpu: 10m, memory: 16Mi}
      securityContext:
        {{- toYaml .Values.securityContext | nindent 8 }}
  {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- with get $.Values $field }}
  {{- toYaml (dict $field .) | nindent 2 }}
  {{- end }}
  {{- end }}
