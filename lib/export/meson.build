sources += files(
  'bolt.c', 'cores.c', 'edges.c', 'executions.c', 'exporter.c', 'folded.c', 'llvm.c', 'of_edges.c',
  'of_stacks.c', 'pairs.c', 'pprof.c', 'profile.c', 'range_check.c', 'sampled.c', 'trace.c',
  'usage.c',
)
