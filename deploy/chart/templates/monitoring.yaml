apiVersion: v1
kind: Service
metadata:
  {{- include "nodecast.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "nodecast.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.port }}, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "nodecast.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodecast.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # The alerts select job="nodecast".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "nodecast.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodecast.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "nodecast.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
