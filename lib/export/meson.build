sources += files(
  'bolt.c', 'cores.c', 'coverage.c', 'edges.c', 'executions.c', 'exporter.c', 'folded.c', 'lcov.c',
  'llvm.c', 'of_edges.c', 'of_stacks.c', 'pairs.c', 'pprof.c', 'pprof_mappings.c', 'profile.c',
  'range_check.c', 'sampled.c', 'trace.c', 'usage.c',
)
