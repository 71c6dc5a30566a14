sources += files(
  'catalog.c', 'data_origin.c',
  'decoder.c', 'edge_table.c', 'event_name.c', 'fields.c', 'history.c', 'jitdump.c', 'layout.c',
  'locator.c', 'machine.c', 'patches.c', 'recording.c', 'sample.c', 'tasks.c', 'worker.c',
)
