sources += files(
  'demangle.c', 'elf_file.c', 'elf_symbols.c', 'explain.c', 'finder.c', 'image.c',
  'inlined_names.c', 'inlines.c', 'kernel.c', 'labels.c', 'lines.c', 'listing.c', 'options.c',
  'plt.c', 'resolve.c', 'symbols.c', 'symtab.c', 'target.c', 'units.c',
)
