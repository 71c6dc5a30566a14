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
# These run again for each narrower kind of vector, with the wider ones hidden by glibc.
vector_suites = ['count_cache', 'step_cache']
hidden_features = {}
if (host_machine.cpu_family() == 'x86_64' and
    cc.has_header_symbol('sys/platform/x86.h', 'CPU_FEATURE_ACTIVE'))
  hidden_features = {'avx2': 'AVX512F', 'plain': 'AVX2'}
endif
check = dependency('check', required: false)
if check.found()
  foreach suite : suites
    name = 'test_' + suite
    # test_resolve reads its own debug information, whatever the type of build.
    program = executable(name, name + '.c', 'main.c', c_args: '-g',
      dependencies: [browser, core, check], build_by_default: false)
    common = {'suite': 'unit', 'workdir': meson.project_source_root(), 'timeout': 300}
    test(name, program, kwargs: common)
    foreach vectors, feature : vector_suites.contains(suite) ? hidden_features : {}
      test(name + '_' + vectors, program, kwargs: common,
        env: {'GLIBC_TUNABLES': 'glibc.cpu.hwcaps=-' + feature, 'HIDDEN_FEATURE': feature})
    endforeach
  endforeach
endif
