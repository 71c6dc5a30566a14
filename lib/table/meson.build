sources += files(
  'leaders.c', 'sort.c', 'table.c',
)
