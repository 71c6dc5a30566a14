sources += files(
  'apk.c', 'bounds.c', 'debug_sections.c', 'fetcher.c', 'go_table.c', 'jit.c', 'jit_code.c',
  'line_program.c', 'origin.c', 'other_manglings.c', 'running.c', 'xz.c',
  'demangle.c', 'elf_file.c', 'elf_symbols.c', 'explain.c', 'finder.c', 'image.c',
  'inlined_names.c', 'inlines.c', 'kernel.c', 'labels.c', 'lines.c', 'listing.c', 'options.c',
  'plt.c', 'resolve.c', 'symbols.c', 'symtab.c', 'target.c', 'units.c',
)
