/*
 * The jit-PID.dump that a JIT compiler writes for perf: each function's code, name and lines, and
 * when it was loaded or moved. The file is a module like any other, so a place in generated code is
 * the offset of its bytes in the dump, and two functions that had one address in turn stay apart.
 */
#pragma once

#include "base/cursor.h"

enum jit_record_type {
    JIT_LOAD,
    JIT_MOVE,
    JIT_LINES, /* of the function that is loaded next at `address` */
};

struct jit_record {
    enum jit_record_type type;
    u64 time;
    u64 address, size;
    u64 index;        /* of a load, by which a move names it */
    u64 offset;       /* of a load's code in the file */
    const char *name; /* of a load */
    struct span lines;
};

struct jitdump {
    struct span bytes;
    struct cursor records;
    bool counts_cycles; /* its times are the processor's counter, and not CLOCK_MONOTONIC */
    u64 line_shift;     /* by how much the addresses of its lines are too high */
    u16 machine;
    u64 damage_offset; /* 0 unless a record was cut or malformed, which ends the reading */
};

bool is_jitdump_path(const char *path);

/* False if the bytes have no jitdump header. */
bool jitdump_open(struct jitdump *dump, struct span bytes);
/* Passes over records of other types. False at the end. */
bool jitdump_next(struct jitdump *dump, struct jit_record *record);

struct jit_line {
    u64 address;
    u32 number;
    struct span file;
};

/* `line` must hold the entry before, if there is one. False at the end. */
bool jitdump_next_line(const struct jitdump *dump, struct span *lines, struct jit_line *line);
