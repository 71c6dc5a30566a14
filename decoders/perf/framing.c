#include "decoders/perf/framing.h"

static const struct note_kind cut_record = {"cut_record", SEVERITY_DAMAGE,
                                            "the data ends inside a record", NULL};
static const struct note_kind invalid_record = {
    "invalid_record", SEVERITY_DAMAGE, "reading stopped at an invalid record header", NULL};
static const struct note_kind trailing_text = {
    "trailing_text", SEVERITY_WARNING, "text follows the last record",
    "perf's messages were probably redirected into the file"};
static const struct note_kind late_event = {
    "late_event", SEVERITY_DAMAGE,
    "reading stopped at an event or a trace that the pipe announced after its first samples",
    "--spool reads such a pipe whole"};

static bool is_all_text(struct span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] >= 0x7f || (bytes.data[i] < ' ' && bytes.data[i] != '\n' &&
                                      bytes.data[i] != '\r' && bytes.data[i] != '\t'))
            return false;
    return true;
}

struct window peek_window(struct feed *feed, size_t size, u64 end, u64 deadline)
{
    u64 left = end - feed->position;
    struct span bytes = feed_peek(feed, MIN(size, left), deadline);
    /* Taking what is there saves moving it, but a mapping has everything there. */
    size_t taken = MIN(MIN(bytes.size, left), 2 * size);
    return (struct window){{bytes.data, taken},
                           taken == left || (feed->has_ended && taken == bytes.size)};
}

bool skip_unread(struct feed *feed, u64 end, bool *is_text, struct error *error)
{
    for (struct span bytes; (bytes = peek_window(feed, 1 << 20, end, NO_DEADLINE).bytes).size;) {
        *is_text = *is_text && is_all_text(bytes);
        feed_skip(feed, bytes.size);
        if (!feed_check_expansion(feed, EXPANSION_OF_STORED, error))
            return false;
    }
    return true;
}

static void note_rest(struct perf_data *perf, const struct record_file *file,
                      const struct note_kind *kind, u64 offset, u64 size)
{
    note_detail(&perf->recording->notes, kind, 0, offset, "%" PRIu64 " bytes not read%s%s", size,
                file->label ? " in " : "", file->label ? file->label : "");
}

void note_unread(struct perf_data *perf, const struct record_file *file, u64 offset, u64 size,
                 enum framing framing)
{
    note_rest(perf, file,
              framing == FRAME_CUT        ? &cut_record
              : framing == FRAME_TOO_LATE ? &late_event
                                          : &invalid_record,
              offset, size);
}

bool note_bad_framing(struct perf_data *perf, const struct record_file *file, struct feed *feed,
                      u64 end, enum framing framing, struct error *error)
{
    u64 offset = feed->position;
    bool is_text = framing == FRAME_INVALID;
    if (!skip_unread(feed, end, &is_text, error))
        return false;
    if (is_text)
        note_rest(perf, file, &trailing_text, offset, feed->position - offset);
    else
        note_unread(perf, file, offset, feed->position - offset, framing);
    return true;
}
