sources += files(
  'arrangement.c', 'code_filter.c', 'filter.c', 'function_matcher.c', 'names.c', 'query.c',
  'time_window.c',
)
