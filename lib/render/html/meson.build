# The script and the style of HTML reports become part of the program.
# The scripts are joined in this order.
sources += custom_target(
  input: [
    'page.css', 'pictures.css', 'elements.js', 'figures.js', 'data.js', 'address.js', 'names.js',
    'section.js', 'histogram.js', 'table.js', 'activity.js', 'flame_graph.js', 'flame.js',
    'flame_search.js', 'flame_diff.js', 'timeline_tracks.js', 'timeline.js', 'listing.js',
    'code.js', 'relatives.js', 'function.js', 'page.js',
  ],
  output: 'assets.c',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])
