sources += files(
  'branches.c', 'cells.c', 'csv.c', 'dump_fields.c', 'dump_json.c', 'dump_text.c', 'html.c',
  'html_tables.c',
  'json.c', 'json_sink.c', 'listing.c', 'listing_lines.c', 'listing_sheet.c', 'shorten.c', 'text.c',
)
subdir('html')
