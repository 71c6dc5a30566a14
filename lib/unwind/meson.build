sources += files(
  'cfi.c', 'repair.c', 'stack.c', 'step.c', 'user_state.c',
)
