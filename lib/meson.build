foreach part : ['base', 'export', 'model', 'render', 'symbols', 'table', 'views']
  subdir(part)
endforeach
