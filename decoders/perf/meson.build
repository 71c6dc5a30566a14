sources += files(
  'alike.c', 'first_pass.c', 'data_source.c', 'decode.c', 'event_names.c', 'events.c', 'expand.c', 'features.c',
  'framing.c', 'header.c', 'index.c', 'mappings.c', 'metadata.c', 'perf.c', 'runs.c', 'sample.c',
  'sample_fields.c', 'sideband.c', 'builds.c', 'generated.c', 'stored_symbols.c', 'counters.c',
  'deferred.c', 'files.c', 'losses.c', 'reader.c', 'rounds.c', 'switches.c',
)
