sources += files(
  'format.c', 'library.c', 'tracepoint.c', 'tracing_data.c', 'values.c',
  'evaluate.c', 'expression.c', 'pointers.c', 'print.c', 'print_parse.c',
)
