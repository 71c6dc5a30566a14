#include "decoders/perf/framing.h"

static const struct note_kind cut_record = {"cut_record", SEVERITY_DAMAGE,
                                            "the data ends inside a record", NULL};
static const struct note_kind invalid_record = {
    "invalid_record", SEVERITY_DAMAGE, "reading stopped at an invalid record header", NULL};
static const struct note_kind trailing_text = {
    "trailing_text", SEVERITY_WARNING, "text follows the last record",
    "perf's messages were probably redirected into the file"};

static bool is_text(struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] >= 0x7f || (bytes.data[i] < ' ' && bytes.data[i] != '\n' &&
                                      bytes.data[i] != '\r' && bytes.data[i] != '\t'))
            return false;
    return bytes.size >= RECORD_HEADER_SIZE;
}

void note_bad_framing(struct perf_data *perf, const struct record_file *file, struct span bytes,
                      size_t offset, enum framing framing)
{
    struct span rest = {bytes.data + offset, bytes.size - offset};
    const struct note_kind *kind = framing == FRAME_CUT ? &cut_record
                                   : is_text(rest)      ? &trailing_text
                                                        : &invalid_record;
    note_detail(&perf->recording->notes, kind, 0, offset, "%zu bytes not read%s%s", rest.size,
                file->label ? " in " : "", file->label ? file->label : "");
}
