#include "base/inflate.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cursor.h"

enum {
    STEP = 128 << 10, /* a block of zstd, which is still in the cache when it is parsed */
    XZ_MEMORY_LIMIT = 256 << 20, /* xz -9 needs 65 MiB */
};

struct inflater {
    enum compression compression;
    ZSTD_DStream *zstd;
    z_stream gzip;
    lzma_stream xz;
    bool between_frames;
};

enum compression compression_of(struct span bytes)
{
    struct cursor cursor = cursor_over(bytes, false);
    u32 magic = cursor_u32(&cursor);
    /* pzstd starts with a skippable frame. */
    if (magic == ZSTD_MAGICNUMBER || (magic & ~0xfU) == ZSTD_MAGIC_SKIPPABLE_START)
        return COMPRESSION_ZSTD;
    if (span_starts_with(bytes, "\3757zXZ"))
        return COMPRESSION_XZ;
    return (magic & 0xffffff) == 0x088b1f ? COMPRESSION_GZIP : COMPRESSION_NONE;
}

const char *compression_name(enum compression compression)
{
    static const char *const names[] = {"none", "gzip", "zstd", "xz"};
    return names[compression];
}

static bool start_xz(struct inflater *inflater)
{
    return lzma_stream_decoder(&inflater->xz, XZ_MEMORY_LIMIT, 0) == LZMA_OK;
}

struct inflater *inflater_new(enum compression compression)
{
    struct inflater *inflater = NEW(struct inflater);
    inflater->compression = compression;
    bool ready = compression == COMPRESSION_ZSTD ? (inflater->zstd = ZSTD_createDStream()) != NULL
                 : compression == COMPRESSION_XZ
                     ? start_xz(inflater)
                     : inflateInit2(&inflater->gzip, 16 + MAX_WBITS) == Z_OK;
    if (!ready)
        out_of_memory();
    return inflater;
}

void inflater_free(struct inflater *inflater)
{
    if (inflater->compression == COMPRESSION_ZSTD)
        ZSTD_freeDStream(inflater->zstd);
    else if (inflater->compression == COMPRESSION_XZ)
        lzma_end(&inflater->xz);
    else
        inflateEnd(&inflater->gzip);
    free(inflater);
}

/* All three return NULL, or what is wrong with the data. */
static const char *step_zstd(struct inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    size_t result = ZSTD_decompressStream(inflater->zstd, out, in);
    if (in->pos || out->pos)
        inflater->between_frames = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_gzip(struct inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    z_stream *stream = &inflater->gzip;
    stream->next_in = in->src;
    stream->avail_in = (uInt)in->size;
    stream->next_out = out->dst;
    stream->avail_out = (uInt)out->size;
    int result = inflate(stream, Z_NO_FLUSH);
    in->pos = in->size - stream->avail_in;
    out->pos = out->size - stream->avail_out;
    if (in->pos || out->pos)
        inflater->between_frames = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(stream);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        return stream->msg ? stream->msg : "invalid data";
    return NULL;
}

static const char *step_xz(struct inflater *inflater, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    const u8 *bytes = in->src;
    /* Streams may be padded with zeros. */
    while (inflater->between_frames && in->pos < in->size && !bytes[in->pos])
        in->pos++;
    if (inflater->between_frames && in->pos == in->size)
        return NULL;
    lzma_stream *stream = &inflater->xz;
    stream->next_in = bytes + in->pos;
    stream->avail_in = in->size - in->pos;
    stream->next_out = out->dst;
    stream->avail_out = out->size;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    in->pos = in->size - stream->avail_in;
    out->pos = out->size - stream->avail_out;
    inflater->between_frames = result == LZMA_STREAM_END;
    if (result == LZMA_MEM_ERROR || (result == LZMA_STREAM_END && !start_xz(inflater)))
        out_of_memory();
    if (result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR)
        return NULL;
    return result == LZMA_MEMLIMIT_ERROR ? "the dictionary is too large" : "invalid data";
}

enum inflate_result inflater_step(struct inflater *inflater, struct span *input, struct buffer *out,
                                  struct error *error)
{
    /* zstd withholds a call's output when the call fails, so small bites save more before damage.
     */
    ZSTD_inBuffer from = {input->data, MIN(input->size, 32 << 10), 0};
    ZSTD_outBuffer to = {buffer_reserve(out, STEP), STEP, 0};
    const char *problem =
        inflater->compression == COMPRESSION_ZSTD ? step_zstd(inflater, &from, &to)
        : inflater->compression == COMPRESSION_XZ ? step_xz(inflater, &from, &to)
                                                  : step_gzip(inflater, &from, &to);
    *input = (struct span){input->data + from.pos, input->size - from.pos};
    out->size += to.pos;
    if (problem) {
        error_set(error, false, "%s: %s", compression_name(inflater->compression), problem);
        return INFLATE_CORRUPT;
    }
    return input->size || to.pos == to.size ? INFLATE_MORE : INFLATE_DRAINED;
}

bool inflater_is_between_frames(const struct inflater *inflater)
{
    return inflater->between_frames;
}
