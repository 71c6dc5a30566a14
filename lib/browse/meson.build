# A library of its own, so that nothing else is compiled with the flags of ncurses.
ncurses = dependency('ncursesw', include_type: 'system', required: get_option('ncurses'))
browser = declare_dependency()
if ncurses.found()
  browser = declare_dependency(
    compile_args: '-DHAVE_NCURSES',
    link_with: static_library('browse',
      'arrange.c', 'asking.c', 'browse.c', 'cache.c', 'code.c', 'dialogs.c', 'display.c',
      'follow.c', 'job.c', 'keys.c', 'narrow.c', 'page.c', 'pages.c', 'pane.c', 'question.c',
      'search.c', 'subject.c', 'terminal.c', 'trees.c',
      dependencies: [core, ncurses]))
endif
