sources += files(
  'cells.c', 'edges.c', 'reader.c',
)
