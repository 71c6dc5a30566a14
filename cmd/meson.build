# Without main.c, which the fuzzer replaces, and browse, which it cannot run.
commands = files(
  'annotate.c', 'baseline.c', 'buildid_list.c', 'command_line.c', 'destination.c', 'diff.c',
  'dump.c', 'export.c',
  'info.c', 'messages.c', 'options.c', 'perf_flags.c', 'progress.c', 'replacement.c',
  'report.c', 'report_html.c', 'script.c', 'session.c', 'signals.c', 'summary.c',
  'diff_html.c',
)

browse_command = files('browse.c')
if ncurses.found()
  browse_command += files('browse_answers.c')
endif

# A static C library does not let a program stand in front of its allocator.
if cc.links('''#include <stdlib.h>
    void *malloc(size_t size) { return (void *)size; }
    int main(int count, char **words) { free(words[count]); }''', name: 'replacing malloc')
  commands += files('allocator.c')
endif
