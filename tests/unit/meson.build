check = dependency('check', required: false)
if check.found()
  foreach file : run_command('find', '.', '-name', 'test_*.c', check: true).stdout().split()
    name = import('fs').stem(file)
    test(name, executable(name, file, 'main.c', dependencies: [core, check], build_by_default: false),
      suite: 'unit', workdir: meson.project_source_root(), timeout: 300)
  endforeach
endif
