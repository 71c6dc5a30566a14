sources += files(
  'compare.c', 'compare_events.c', 'compare_files.c', 'compare_keys.c', 'compare_noise.c',
  'load.c', 'sort.c', 'table.c',
)
