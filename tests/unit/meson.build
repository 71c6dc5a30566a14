suites = [
  'buffer', 'code_weights', 'count_cache', 'cpu_quota', 'cursor', 'cuts', 'edges', 'hashmap',
  'histogram', 'ibs_stream', 'labels', 'machine', 'notes', 'ranges', 'read_ahead', 'resolve',
  'scan', 'sort', 'stacks', 'step_cache', 'symbols_files', 'symbols_table', 'table_sort',
  'tasks', 'text', 'unwind_step',
]
if zydis.found()
  suites += 'x86'
endif
if ncurses.found()
  suites += ['browse_cache', 'browse_pane']
endif
check = dependency('check', required: false)
if check.found()
  foreach suite : suites
    name = 'test_' + suite
    # test_resolve reads its own debug information, whatever the type of build.
    test(name,
      executable(name, name + '.c', 'main.c', c_args: '-g', dependencies: [browser, core, check],
        build_by_default: false),
      suite: 'unit', workdir: meson.project_source_root(), timeout: 300)
  endforeach
endif
