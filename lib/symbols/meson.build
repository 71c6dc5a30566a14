sources += files(
  'apk.c', 'bounds.c', 'code_file.c', 'debug_sections.c', 'demangle.c', 'elf_file.c',
  'elf_symbols.c', 'explain.c', 'fetcher.c', 'finder.c', 'go_table.c', 'image.c', 'inlined_names.c',
  'inlines.c', 'jit.c', 'jit_code.c', 'kernel.c', 'labels.c', 'line_program.c', 'lines.c',
  'listing.c', 'memory.c', 'options.c', 'origin.c', 'other_manglings.c', 'plt.c', 'resolve.c',
  'running.c', 'source_map.c', 'symbols.c', 'symtab.c', 'target.c', 'units.c', 'variables.c',
  'xz.c',
)
