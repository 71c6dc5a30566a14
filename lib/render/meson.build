sources += files(
  'branches.c', 'cells.c', 'csv.c', 'dump_fields.c', 'dump_json.c', 'dump_text.c', 'html.c',
  'json.c', 'json_sink.c', 'shorten.c', 'text.c',
)
subdir('html')
