sources += files(
  'cfi.c', 'demangle.c', 'elf_file.c', 'elf_symbols.c', 'explain.c', 'finder.c', 'frames.c',
  'image.c', 'kernel.c', 'lines.c', 'listing.c', 'options.c', 'plt.c', 'symbols.c', 'symtab.c',
  'target.c', 'unwind.c',
)
