# The script and the style of HTML reports become part of the program.
# The scripts are joined in this order.
sources += custom_target(
  input: ['page.css', 'common.js', 'histogram.js', 'table.js', 'flame.js', 'timeline.js', 'page.js'],
  output: 'assets.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])
