sources += files(
  'catalog.c', 'crew.c', 'decoder.c', 'edge_table.c', 'history.c', 'layout.c', 'locator.c',
  'notes.c', 'recording.c', 'sample.c', 'scan.c', 'tasks.c', 'timeline.c',
)
