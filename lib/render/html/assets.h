/* The style and the script of a page, which embed.py turns into C at build time. */
#pragma once

/* A digest is "sha256-BASE64", as a Content-Security-Policy names inline content. */
extern const char html_style[], html_style_digest[];
extern const char html_script[], html_script_digest[];
