sources += files(
  'console.c', 'layout.c', 'lbr.c', 'readings.c', 'spec.c', 'stack.c',
)
