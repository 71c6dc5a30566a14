#include "symbols/xz.h"

#include <lzma.h>

enum {
    STEP = 1 << 16,
    MEMORY_LIMIT = 256 << 20, /* xz -9 needs 65 MiB */
};

bool xz_expand(struct span packed, struct buffer *out, struct error *error)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MEMORY_LIMIT, 0);
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    while (result == LZMA_OK && out->size <= expansion_limit(packed.size)) {
        stream.next_out = (u8 *)buffer_reserve(out, STEP);
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        out->size += STEP - stream.avail_out;
    }
    u64 offset = stream.total_in;
    lzma_end(&stream);
    return result == LZMA_STREAM_END ||
           fail(error, "offset %#" PRIx64 ": the xz data %s", offset,
                result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR ? "expands too far"
                : result == LZMA_BUF_ERROR                         ? "is cut short"
                                                                   : "is corrupt");
}
