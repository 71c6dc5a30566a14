sources += files(
  'catalog.c', 'decoder.c', 'edge_table.c', 'history.c', 'jitdump.c', 'layout.c', 'locator.c',
  'machine.c', 'recording.c', 'sample.c', 'tasks.c', 'worker.c',
)
