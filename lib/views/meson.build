sources += files(
  'annotate.c', 'annotate_choice.c', 'blocks.c', 'branch_arcs.c', 'branch_table.c', 'branches.c', 'callers.c',
  'calls.c', 'faults.c', 'fetch.c', 'flame.c', 'functions.c', 'interrupts.c', 'irqoff.c', 'loops.c',
  'memory.c', 'mispredicts.c', 'modes.c', 'offcpu.c', 'paths.c',
  'registry.c', 'sharing.c', 'timeline.c', 'tracepoints.c',
  'tree.c', 'vmexits.c', 'durations.c', 'counters.c',
  'activity.c', 'annotate_rows.c', 'hot_code.c', 'hot_lines.c', 'relatives.c',
)
