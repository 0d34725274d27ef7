{{- with .Values.priorities }}
{{- if (include "nodecast.kubeconfigs" $ | fromYaml).workload }}
{{- fail "priorities would land in the wrong cluster: create the priority ConfigMap in the workload cluster instead" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: {{ include "nodecast.stateNamespace" $ | quote }}
  labels:
    {{- include "nodecast.labels" $ | nindent 4 }}
data:
  priorities: |
    {{- range $priority, $patterns := . }}
    {{ $priority }}: {{ toJson $patterns }}
    {{- end }}
{{- end }}
