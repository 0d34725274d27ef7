about: >-
  The API server can be reached only through HTTPS_PROXY. The autoscaler scales, says which flag it ignores, and serves
  the metrics of its process.
proxy: true
flags: [--profiling]
groups:
  - {name: web, max: 4}
steps:
  - pods: {name: web}
  - expect:
      sizes: {web: 1}
      running: {web: 1}
      log: ["--profiling is accepted, and has no effect", "!cannot watch"]
      metrics: ["cluster_autoscaler_max_nodes_count 4", "process_resident_memory_bytes [1-9]", 'activity="scaleUp"']
