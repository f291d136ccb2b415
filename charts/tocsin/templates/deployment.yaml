apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "tocsin.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml (merge (include "tocsin.labels" . | fromYaml) .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tocsin.serviceAccountName" . }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "tocsin.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --listen=0.0.0.0:7777
            - --lease={{ .Release.Namespace }}/{{ include "tocsin.fullname" . }}
            - --log-level={{ .Values.logLevel }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.imagePullSecrets }}
            - --image-pull-secret={{ .name }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with .Values.bus.image }}
            - --bus-image={{ . }}
            {{- end }}
            - {{ printf "--bus-versions=%s" (toJson (.Values.bus.versions | default dict)) | squote }}
            - {{ printf "--bus-resources=%s" (toJson (.Values.bus.resources | default dict)) | squote }}
            - {{ printf "--pod-resources=%s" (toJson (.Values.pods.resources | default dict)) | squote }}
            - --service={{ .Release.Namespace }}/{{ include "tocsin.fullname" . }}
            - --max-concurrent-rollouts={{ int .Values.rollout.maxConcurrent }}
            {{- with .Values.tracing.endpoint }}
            {{- $env := dict "OTEL_EXPORTER_OTLP_ENDPOINT" . "OTEL_TRACES_SAMPLER" "parentbased_traceidratio" "OTEL_TRACES_SAMPLER_ARG" (toString $.Values.tracing.sampleRatio) }}
            - {{ printf "--pod-env=%s" (toJson $env) | toJson }}
            {{- end }}
            {{- if .Values.validatingWebhook.enabled }}
            - --admission-listen=0.0.0.0:9443
            {{- end }}
            {{- if .Values.viewers.enabled }}
            - --viewers-listen=0.0.0.0:7779
            {{- end }}
            {{- if and .Values.networkPolicy.enabled (empty .Values.watchNamespaces) }}
            - {{ printf "--network-policies=%s" (include "tocsin.networkPolicies" . | fromYaml | toJson) | squote }}
            {{- end }}
          env:
            - name: TOCSIN_IMAGE
              value: {{ include "tocsin.image" . | quote }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 7777}
            {{- if .Values.validatingWebhook.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
            {{- if .Values.viewers.enabled }}
            - {name: viewers, containerPort: 7779}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "tocsin.selector" . | nindent 20 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
