sources += files(
  'access.c', 'cores.c', 'describe.c', 'listing.c', 'packet.c', 'reader.c', 'samples.c', 'setup.c',
  'source.c', 'spe.c',
)
