sources += files(
  'accesses.c', 'branch_numbers.c', 'calls.c', 'disassembly.c', 'edge_visits.c', 'edges.c',
  'flow.c', 'grouping.c', 'groups.c', 'inclusive.c', 'interval_groups.c', 'interval_names.c',
  'intervals.c', 'leaves.c', 'listing.c', 'outcomes.c', 'paths.c', 'repeats.c', 'stack_tree.c', 'stacks.c',
  'step_cache.c', 'step_cache_avx512.c', 'step_cache_drain.c', 'steps.c', 'totals.c',
  'activity.c', 'timed_branches.c',
  'chain_cache.c', 'code_weights.c', 'switch_marks.c', 'switches.c', 'waits.c',
  'call_scan.c', 'durations.c', 'moves.c', 'thread_stack.c', 'traced_stacks.c',
  'datum.c', 'false_sharing.c', 'shared_tree.c', 'sharing.c', 'stack_times.c', 'callers.c', 'pause_names.c',
)
