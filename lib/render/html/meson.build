# The script and the style of HTML reports become part of the program.
