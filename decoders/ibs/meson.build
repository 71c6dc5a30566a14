sources += files(
  'cpu.c', 'describe.c', 'ibs.c', 'oprofile.c', 'perf_raw.c', 'registers.c', 'stream.c',
  'toolkit.c',
)
