/* The numbers of variable length in DWARF and in Go's tables. */
#pragma once

#include "base/cursor.h"

static inline u64 read_leb128(struct cursor *cursor, bool is_signed)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 64;) {
        u8 byte = cursor_u8(cursor);
        value |= (u64)(byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) && shift < 64 ? value | -BIT(shift) : value;
    }
    return value;
}
