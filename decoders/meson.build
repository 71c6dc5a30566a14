sources += files('registry.c')
foreach format : ['edges', 'ibs', 'imc', 'lbr', 'perf', 'pt', 'tracepoint']
  subdir(format)
endforeach
