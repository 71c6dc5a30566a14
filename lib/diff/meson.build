sources += files(
  'causes.c', 'compare.c', 'events.c', 'figures.c', 'files.c', 'judge.c', 'keys.c', 'links.c', 'load.c',
  'noise.c', 'totals.c',
)
