foreach part : [
  'aggregate', 'base', 'columns', 'diff', 'export', 'model', 'query', 'render', 'scan', 'script',
  'symbols', 'table', 'unwind', 'views',
]
  subdir(part)
endforeach
