# scripts/fuzz configures a build with the sanitizers and coverage that this needs.
executable('fuzz', 'driver.c', 'targets.c', 'wrappers.c',
  objects: bsdecode.extract_objects(commands),
  link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=open_regular_file',
    '-Wl,--wrap=mapped_from_fd,--wrap=mapped_close',
    '-Wl,--wrap=mapped_release,--wrap=mapped_release_behind'],
  dependencies: core,
  build_by_default: false)
