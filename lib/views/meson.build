sources += files(
  'access_tally.c', 'analysis.c', 'arrangement.c', 'blocks.c', 'branch_counts.c', 'branch_keys.c',
  'branches.c', 'calls.c', 'census.c', 'faults.c', 'fetch.c', 'filter.c', 'flame.c',
  'functions.c', 'grouping.c', 'interrupts.c', 'irqoff.c', 'memory.c', 'mispredicts.c', 'modes.c',
  'paths.c', 'places.c', 'registry.c', 'spans.c', 'spans_names.c', 'spans_tally.c', 'tally.c',
  'timeline.c', 'tracepoints.c', 'vmexits.c',
)
