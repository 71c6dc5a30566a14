/* The kernel that runs now, and whether it is the one that was recorded. */
#pragma once

#include "symbols/elf_file.h"

/* By its build id, or without one by host, release and where it was loaded. */
bool kernel_is_running(const struct module *kernel);
/* For a module that has no build id: whether the kernel that it ran in has been running since. */
bool is_same_boot(const struct module *module);

/* NULL unless it is the recorded one. */
struct elf_file *running_vdso(const struct module *vdso);
