sources += files(
  'blocks.c', 'chunk_state.c', 'clock.c', 'config.c', 'errata.c', 'event.c', 'fast_skip.c',
  'filters.c', 'flow.c', 'instructions.c', 'interpret.c', 'layouts.c', 'listing.c',
  'packet.c', 'pt.c', 'reporter.c', 'run_cache.c', 'runs.c', 'scanner.c', 'snapshots.c', 'source.c',
  'stacks.c', 'transfers.c', 'walk.c',
)
