foreach part : [
  'aggregate', 'auxtrace', 'base', 'code', 'columns', 'diff', 'export', 'model', 'query', 'render',
  'scan', 'script', 'symbols', 'table', 'unwind', 'views',
]
  subdir(part)
endforeach
