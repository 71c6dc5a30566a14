sources += files('registry.c')
foreach format : ['edges', 'ibs', 'imc', 'lbr', 'perf', 'pt', 'spe', 'tracepoint']
  subdir(format)
endforeach
