sources += files(
  'alloc.c', 'archive.c', 'buffer.c', 'count_cache.c', 'cpu_quota.c', 'error.c', 'escape.c',
  'feed.c', 'hashmap.c', 'histogram.c', 'huge.c', 'inflate.c', 'input.c', 'key_list.c', 'mapped.c',
  'notes.c', 'output.c', 'partitioned.c', 'pieces.c', 'pipe.c', 'pool.c',
  'read_ahead.c', 'settings.c', 'sort.c', 'spool.c', 'text.c', 'vectors.c', 'workers.c',
)
