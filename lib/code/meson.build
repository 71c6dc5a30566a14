# Debian has no Zydis for big-endian machines.
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h',
  required: host_machine.endian() == 'little')
# Capstone takes longer to load than most commands take to run, so capstone.c opens it on demand.
libraries += [
  zydis,
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  cc.find_library('dl', required: false),
]
sources += files(
  'aarch64.c', 'capstone.c', 'instruction.c', 'loops.c', 'ppc64.c', 'x86.c',
  zydis.found() ? 'zydis.c' : 'no_zydis.c',
)
