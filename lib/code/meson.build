# Capstone takes longer to load than most commands take to run, so capstone.c opens it on demand.
libraries += [
  cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h'),
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
]
sources += files(
  'aarch64.c', 'capstone.c', 'instruction.c', 'loops.c', 'ppc64.c', 'x86.c',
)
