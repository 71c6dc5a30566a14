sources += files(
  'branches.c', 'details.c', 'fields.c', 'names.c', 'options.c', 'records.c', 'script.c',
  'itrace.c', 'itrace_lines.c',
)
