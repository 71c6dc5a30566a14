sources += files(
  'afdo.c', 'bolt.c', 'bolt_samples.c', 'cores.c', 'coverage.c', 'edges.c', 'executions.c',
  'exporter.c', 'folded.c', 'lcov.c', 'line_counts.c', 'line_profile.c', 'llvm.c', 'of_edges.c',
  'of_stacks.c', 'pairs.c', 'pprof.c', 'pprof_mappings.c', 'profile.c', 'range_check.c',
  'sampled.c', 'sampleprof.c', 'trace.c', 'usage.c', 'trace_calls.c', 'trace_json.c', 'wanted.c',
  'trace_switches.c',
)
