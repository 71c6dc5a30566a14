sources += files(
  'blocks.c', 'clock.c', 'config.c', 'event.c', 'flow.c', 'interpret.c', 'layouts.c', 'listing.c',
  'packet.c', 'playback.c', 'pt.c', 'scanner.c', 'skim.c', 'source.c', 'stacks.c', 'trace.c',
)
sources += files(libipt.found() ? 'instructions.c' : 'no_instructions.c')
