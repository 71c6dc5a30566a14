sources += files(
  'findings.c', 'imc.c', 'pmu.c', 'record.c', 'index.c',
)
