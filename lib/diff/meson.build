sources += files(
  'compare.c', 'events.c', 'files.c', 'keys.c', 'load.c', 'noise.c',
)
