/* Each test_*.c is a program of its own: it defines add_tests, and main.c runs them. */
#pragma once

#include <check.h>

/* Check has a deprecated macro of the name that base/error.h gives to its own. */
#undef fail

void add_tests(TCase *tests);
