/* A fuzz target is a file name for the input, and the command lines that make bsdecode parse it. */
#pragma once

/* The lists end with NULL. The other files that they name are written by seeds.py. */
struct fuzz_target {
    const char *name;
    const char *file;
    const char *const *commands;
    const char *const *endings; /* each command is run with each of these after it */
};

/* NULL if there is none of that name. */
const struct fuzz_target *find_fuzz_target(const char *name);
