/* What `annotate` shares with `browse`. */
#pragma once

/* Entries of a table of options. */
#define LISTING_OPTIONS                                                                       \
    {"syntax", "SYNTAX", "intel (the default) or att"},                                       \
        {"source-dir", "DIR", "look for source files under this directory; may be repeated"}, \
    {                                                                                         \
        "prefix-map", "OLD=NEW", "read source files under OLD from NEW; may be repeated"      \
    }
