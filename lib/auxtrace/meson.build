sources += files('chunks.c', 'threads.c', 'trace.c')
