project('bsdecode', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DBSDECODE_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments([
    '-Wshadow', '-Wconversion', '-Wformat=2', '-Wundef', '-Wvla', '-Wcast-qual',
    '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wwrite-strings', '-Wimplicit-fallthrough',
    # Members that an initialiser leaves out are zero, and the code relies on it.
    '-Wno-missing-field-initializers',
  ]),
  language: 'c')

# Distributions package libipt for x86 only. There, its absence is a mistake unless it was chosen.
needs_libipt = get_option('libipt').auto() and host_machine.cpu_family().startswith('x86')
libipt = cc.find_library('ipt', has_headers: 'intel-pt.h',
  required: needs_libipt ? true : get_option('libipt'))
if libipt.found()
  add_project_arguments('-DHAVE_LIBIPT', language: 'c')
endif

# It is loaded only when --debuginfod is given, so the build needs just its header.
if cc.has_header('elfutils/debuginfod.h', required: get_option('debuginfod'))
  add_project_arguments('-DHAVE_DEBUGINFOD', language: 'c')
endif

includes = include_directories('.', 'lib')
libraries = [
  dependency('threads'),
  cc.find_library('m'),
  dependency('zlib'),
  dependency('libzstd'),
  dependency('liblzma'),
  cc.find_library('dl', required: false),
  dependency('libelf'),
  dependency('libdw'),
  dependency('jansson', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
  libipt,
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

sources = []
subdir('lib')
subdir('decoders')
core = declare_dependency(
  link_with: static_library('bsdecode', sources,
    include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

subdir('lib/browse')
subdir('cmd')
bsdecode = executable('bsdecode', 'cmd/main.c', commands, browse_command,
  dependencies: [browser, core], install: true)

datadir = get_option('datadir')
install_subdir('man', install_dir: get_option('mandir') / 'man1', strip_directory: true)
install_subdir('docs', install_dir: datadir / 'doc/bsdecode', strip_directory: true)
install_data('examples/guide/shop.c', install_dir: datadir / 'doc/bsdecode/examples/guide')
install_data('examples/fleet/sum_edges.py', install_dir: datadir / 'doc/bsdecode/examples/fleet')
install_data('completions/bsdecode.bash', rename: 'bsdecode',
  install_dir: datadir / 'bash-completion/completions')
install_data('completions/bsdecode.zsh', rename: '_bsdecode',
  install_dir: datadir / get_option('zsh_completions_dir'))

subdir('tests/unit')
subdir('tests/fuzz')
