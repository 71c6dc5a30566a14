sources += files(
  'layout.c', 'lbr.c', 'readings.c', 'spec.c', 'stack.c',
)
