suites = [
  'buffer', 'cursor', 'cuts', 'hashmap', 'histogram', 'ibs_stream', 'scan', 'symbols_files',
  'symbols_table', 'tasks', 'text',
]
check = dependency('check', required: false)
if check.found()
  foreach suite : suites
    name = 'test_' + suite
    test(name,
      executable(name, name + '.c', 'main.c', dependencies: [core, check], build_by_default: false),
      suite: 'unit', workdir: meson.project_source_root(), timeout: 300)
  endforeach
endif
