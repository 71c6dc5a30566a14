sources += files(
  'bolt.c', 'edge_counts.c', 'edges.c', 'exporter.c', 'folded.c', 'llvm.c', 'pairs.c', 'pprof.c',
  'profile.c', 'script.c', 'script_branches.c', 'script_details.c', 'script_fields.c',
  'script_names.c', 'script_options.c', 'script_records.c', 'stack_counts.c', 'step_cache.c',
  'steps.c', 'trace.c',
)
