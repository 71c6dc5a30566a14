sources += files(
  'causes.c', 'compare.c', 'events.c', 'figures.c', 'files.c', 'judge.c', 'keys.c', 'arcs.c', 'load.c',
  'noise.c', 'totals.c',
)
