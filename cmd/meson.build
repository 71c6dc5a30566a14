# Without main.c, which the fuzzer replaces.
commands = files(
  'annotate.c', 'baseline.c', 'buildid_list.c', 'destination.c', 'diff.c', 'dump.c', 'export.c',
  'info.c', 'messages.c', 'options.c', 'progress.c', 'replacement.c', 'report.c',
  'report_html.c', 'script.c', 'session.c', 'signals.c', 'summary.c',
)
