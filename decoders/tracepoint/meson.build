sources += files(
  'format.c', 'library.c', 'tracepoint.c', 'tracing_data.c', 'values.c',
)
