/* C++, Rust, Java and OCaml names as their authors wrote them. */
#pragma once

#include "base/types.h"

bool looks_mangled(const char *name);

/* The caller frees the result. NULL if the name is not validly mangled. */
char *demangle(const char *name, bool with_parameters);
