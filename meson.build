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

includes = include_directories('.', 'lib')
libraries = [
  dependency('threads'),
  cc.find_library('m'),
  dependency('zlib'),
  dependency('libzstd'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('jansson', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
  cc.find_library('ipt', has_headers: 'intel-pt.h'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]

sources = run_command('find', 'lib', 'decoders', '-name', '*.c', check: true).stdout().split()
subdir('lib/render/html')
core = declare_dependency(
  link_whole: static_library('bsdecode', sources, include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries)

commands = run_command('find', 'cmd', '-name', '*.c', check: true).stdout().split()
if commands.length() > 0
  bsdecode = executable('bsdecode', commands, dependencies: core, install: true)
endif

subdir('tests/unit')
