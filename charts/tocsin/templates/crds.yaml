{{- /* Helm never upgrades a chart's crds/ folder, so the CRDs are templates. */ -}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if $.Values.crds.keep }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep) }}
{{- end }}
{{- /* Some YAML readers take a bare = for a tag. */}}
---
{{ toYaml $crd | replace "- =\n" "- '='\n" }}
{{- end }}
{{- end }}
