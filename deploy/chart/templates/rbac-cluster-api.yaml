{{- if and .Values.rbac.create (eq (toString .Values.cloudProvider) "clusterapi") (not .Values.clusterApi.managementKubeconfigSecret) }}
{{- $name := printf "%s-cluster-api" (include "nodecast.name" .) }}
{{- $namespace := .Values.clusterApi.namespace }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "nodecast.labels" . | nindent 4 }}
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools, machines]
    verbs: [get, list, watch]
  {{- with .Values.clusterApi.infrastructureGroups }}
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
  {{- if not .Values.dryRun }}
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinesets/scale, machinepools/scale]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "nodecast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "nodecast.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
