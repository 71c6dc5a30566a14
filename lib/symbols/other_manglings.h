/* Java's and OCaml's names, spelt as perf spells them. */
#pragma once

#include "base/buffer.h"

bool looks_like_java_or_ocaml(const char *name);
/* False if the name is neither after all. */
bool put_java_or_ocaml(struct buffer *out, const char *name);
