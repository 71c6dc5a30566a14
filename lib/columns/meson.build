sources += files(
  'accesses.c', 'branches.c', 'groups.c', 'intervals.c', 'places.c', 'sources.c', 'trees.c',
  'ratios.c', 'links.c',
)
