sources += files(
  'blocks.c', 'clock.c', 'config.c', 'event.c', 'flow.c', 'interpret.c', 'layouts.c', 'listing.c',
  'packet.c', 'chunk_state.c', 'pt.c', 'scanner.c', 'fast_skip.c', 'source.c', 'stacks.c', 'trace.c',
  'transfers.c',
)
sources += files(libipt.found() ? 'instructions.c' : 'no_instructions.c')
