foreach part : [
  'aggregate', 'base', 'code', 'columns', 'diff', 'export', 'model', 'query', 'render', 'scan',
  'script', 'symbols', 'table', 'unwind', 'views',
]
  subdir(part)
endforeach
