/* The processor time that a container or a service is allowed. */
#pragma once

/*
 * The tightest quota of this process's control group and those above it, in CPUs and rounded up,
 * or UINT_MAX. /proc and the groups' mounts are looked for under `root`.
 */
unsigned cpu_quota(const char *root);
