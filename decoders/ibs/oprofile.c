/*
 * oprofile and xenoprof event buffers. The first pass finds the stream's variant, counts its damage
 * and keeps the walk at each chunk border; the chunks then decode in parallel.
 */
#include <elf.h>

#include "decoders/ibs/containers.h"
#include "decoders/ibs/stream.h"

enum {
    TRIAL_BYTES = 1 << 20,
    MAX_CHAIN = 512,
};

enum target_word {
    TARGET_ABSENT,
    TARGET_PRESENT,
    TARGET_UNDECIDED,
};

struct oprofile {
    struct source source;
    const struct mapped *file;
    struct stream stream;
    u64 traits;
    bool has_domains;
    VEC(struct walk) borders; /* one for each chunk, and one for the end */
    u32 ibs_events[IBS_TYPE_COUNT], counter_events[MAX_COUNTERS];
    u64 ibs_seen, counters_seen; /* a bit for each of those */
    struct hashmap modules;      /* by cookie */
};

static const struct note_kind unknown_cpu = {
    "ibs_unknown_cpu", SEVERITY_INFO,
    "oprofile does not record the processor, so some fields are left out and no errata are applied",
    "give --cpu-model"};
static const struct note_kind unsure_target = {
    "oprofile_unsure_target", SEVERITY_WARNING,
    "cannot tell whether op items end in a branch target, and assumed not", "give --branch-target"};
static const struct note_kind deep_trace = {"oprofile_deep_trace", SEVERITY_WARNING,
                                            "callers left out of traces deeper than 512", NULL};

static struct walk try_walk(const struct stream *stream, size_t from)
{
    struct walk walk = {.at = from};
    struct item item;
    size_t end = MIN(stream->bytes.size, from + TRIAL_BYTES);
    /* Some room for the last item, but not for a search through the whole file. */
    struct stream part = *stream;
    part.bytes.size = MIN(stream->bytes.size, end + 4096);
    while (stream_next(&part, &walk, end, &item, NULL))
        continue;
    return walk;
}

enum likelihood oprofile_probe(struct span bytes)
{
    enum likelihood best = NOT_THIS_FORMAT;
    for (size_t word_size = 4; word_size <= 8; word_size += 4) {
        struct stream stream = stream_over(bytes, word_size);
        if (stream_opens_with_flush(&stream))
            return THIS_FORMAT;
        if (stream_has_item(&stream, 0))
            best = POSSIBLY_THIS_FORMAT;
    }
    return best;
}

static bool detect_word_size(struct span bytes, size_t *word_size, struct error *error)
{
    struct stream narrow = stream_over(bytes, 4), wide = stream_over(bytes, 8);
    *word_size = stream_has_item(&narrow, 0) ? 4 : 8;
    if (*word_size == 4 || stream_has_item(&wide, 0))
        return true;
    /* Its start is missing. Each size finds the other's CPU switches, but little besides. */
    u64 narrow_items = try_walk(&narrow, 0).escapes, wide_items = try_walk(&wide, 0).escapes;
    *word_size = narrow_items > wide_items ? 4 : 8;
    if (narrow_items != wide_items)
        return true;
    if (!wide_items)
        return fail(error, "offset 0x0: neither an oprofile buffer nor an IBS Toolkit dump");
    return fail(error,
                "cannot tell the word size of this oprofile buffer; give --word-size 4 or 8");
}

/* The stream does not say: the right length is the one that stays in step from the first op on. */
static void detect_target(struct stream *stream, size_t first_op, struct notes *notes)
{
    stream->has_target = true;
    struct walk with = try_walk(stream, first_op);
    stream->has_target = false;
    struct walk without = try_walk(stream, first_op);
    /* A file that is cut has a fault either way, but the wrong length skips items to get there. */
    int verdict = with.faults != without.faults ? COMPARE(without.faults, with.faults)
                                                : COMPARE(with.escapes, without.escapes);
    stream->has_target = verdict > 0;
    if (!verdict)
        note(notes, &unsure_target, 0, NO_OFFSET);
}

static bool in_file(const struct walk *walk)
{
    return walk->cookie && !walk->domain;
}

static bool meet_ibs_item(struct oprofile *buffer, struct recording *recording,
                          const struct item *item, struct error *error)
{
    if (LIKELY(buffer->ibs_seen & BIT(item->type)))
        return true;
    buffer->ibs_seen |= BIT(item->type);
    u32 *event = &buffer->ibs_events[item->type];
    if (!recording_add_event(recording, ibs_event_name(item->type), NULL, event, error))
        return false;
    struct ibs_record record = {0};
    ibs_begin(&record, item->type, buffer->traits);
    stream_registers(&buffer->stream, item, &record);
    ibs_announce(&record, recording, *event);
    recording->offers |= ibs_offers(item->type) | (item->type == IBS_FETCH ? HAS_PERIOD : 0);
    return true;
}

/* A cookie cannot be turned back into a path, but it still tells files apart. */
static bool meet_cookie(struct oprofile *buffer, struct recording *recording, u64 cookie,
                        struct error *error)
{
    u64 *known = hashmap_put(&buffer->modules, &cookie);
    if (*known)
        return true;
    AUTO_FREE char *path = xasprintf("[cookie 0x%" PRIx64 "]", cookie);
    u32 module;
    if (!catalog_add_module(recording->catalog, &(struct module){path, MODULE_KIND_NONE}, &module,
                            error))
        return false;
    *known = module;
    recording->offers |= HAS_PLACE;
    return true;
}

static bool meet_sample(struct oprofile *buffer, struct recording *recording,
                        const struct walk *walk, const struct item *item, struct error *error)
{
    recording->offers |= HAS_IP | (item->kind == ITEM_LEAF ? HAS_CHAIN : 0);
    if (!(buffer->counters_seen & BIT(item->counter))) {
        buffer->counters_seen |= BIT(item->counter);
        AUTO_FREE char *name = xasprintf("counter%" PRIu64, item->counter);
        if (!recording_add_event(recording, name, NULL, &buffer->counter_events[item->counter],
                                 error))
            return false;
    }
    return walk->mode != MODE_USER || !in_file(walk) ||
           meet_cookie(buffer, recording, walk->cookie, error);
}

static bool first_pass(struct oprofile *buffer, struct recording *recording,
                       enum target_word target, struct error *error)
{
    struct stream *stream = &buffer->stream;
    struct walk walk = {0};
    struct item item;
    vec_push(&buffer->borders, walk);
    while (walk.at < stream->bytes.size) {
        if (target == TARGET_UNDECIDED && stream_has_op(stream, walk.at)) {
            detect_target(stream, walk.at, &recording->notes);
            target = stream->has_target ? TARGET_PRESENT : TARGET_ABSENT;
        }
        /* Item by item, so that neither the first op nor a border is overrun. */
        if (stream_next(stream, &walk, walk.at + 1, &item, &recording->notes) &&
            item.kind != ITEM_CALLER) {
            recording->offers |= HAS_EVENT | walk.has;
            if (item.kind == ITEM_IBS ? !meet_ibs_item(buffer, recording, &item, error)
                                      : !meet_sample(buffer, recording, &walk, &item, error))
                return false;
        }
        size_t begin = vec_last(&buffer->borders)->at;
        if ((walk.at - begin >= IBS_CHUNK_BYTES && walk.trace != AFTER_LEAF) ||
            walk.at >= stream->bytes.size) {
            vec_push(&buffer->borders, walk);
            mapped_release_behind(buffer->file, begin, walk.at);
        }
    }
    buffer->source.chunk_count = buffer->borders.count - 1;
    return true;
}

/* One worker's progress through a chunk. A leaf waits here until its callers have been read. */
struct reading {
    const struct oprofile *buffer;
    struct sink *sink;
    struct walk walk;
    struct sample sample;
    struct ibs_record record;
    u64 chain[MAX_CHAIN];
};

static void start_sample(struct reading *reading, const struct item *item, u32 event)
{
    const struct walk *walk = &reading->walk;
    struct sample *sample = &reading->sample;
    /* The current task is always one of the profiling domain's. */
    sample->has = HAS_EVENT | (walk->domain ? walk->has & HAS_CPU : walk->has) |
                  (reading->buffer->has_domains ? HAS_DOMAIN : 0);
    sample->event = event;
    sample->moment = item->offset;
    sample->cpu = walk->cpu;
    sample->pid = walk->pid;
    sample->tid = walk->tid;
    sample->domain = walk->domain;
    sample->mode = walk->mode;
    if (walk->domain && (walk->mode == MODE_KERNEL || walk->mode == MODE_USER))
        sample->mode = walk->mode == MODE_USER ? MODE_GUEST_USER : MODE_GUEST_KERNEL;
}

static void read_ibs_item(struct reading *reading, const struct item *item)
{
    const struct oprofile *buffer = reading->buffer;
    struct ibs_record *record = &reading->record;
    start_sample(reading, item, buffer->ibs_events[item->type]);
    ibs_begin(record, item->type, buffer->traits);
    stream_registers(&buffer->stream, item, record);
    if (buffer->has_domains)
        ibs_set(record, REG_DOMAIN, (u32)reading->walk.domain);
    if (!ibs_decode(record, &reading->sample, item->offset, &reading->sink->notes))
        return;
    if (in_file(&reading->walk) && reading->sample.has & HAS_IP &&
        !is_kernel_address(reading->sample.ip)) {
        ibs_set(record, REG_COOKIE, reading->walk.cookie);
        ibs_set(record, REG_FILE_OFFSET, item->value);
    }
    deliver(reading->sink, &reading->sample);
}

static void read_plain_sample(struct reading *reading, const struct item *item)
{
    struct sample *sample = &reading->sample;
    start_sample(reading, item, reading->buffer->counter_events[item->counter]);
    sample->ip = item->value;
    const u64 *module = reading->walk.mode == MODE_USER && in_file(&reading->walk)
                            ? hashmap_get(&reading->buffer->modules, &reading->walk.cookie)
                            : NULL;
    if (module)
        sample->place = (struct place){(u32)*module, item->value};
    sample->has |= module ? HAS_PLACE : HAS_IP;
    if (item->kind == ITEM_SAMPLE) {
        deliver(reading->sink, sample);
        return;
    }
    reading->chain[0] = item->value;
    sample->chain = (struct call_chain){reading->chain, 1};
    sample->has |= HAS_CHAIN;
}

static void finish_trace(struct reading *reading)
{
    if (reading->sample.has & HAS_CHAIN)
        deliver(reading->sink, &reading->sample);
    reading->sample.has = 0;
}

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct oprofile *buffer = CONTAINER_OF(source, struct oprofile, source);
    const struct walk *border = &buffer->borders.items[chunk];
    struct reading reading = {buffer, sink, *border, {.kind = KIND_SAMPLE, .source = "ibs"}};
    struct call_chain *chain = &reading.sample.chain;
    for (struct item item;
         stream_next(&buffer->stream, &reading.walk, border[1].at, &item, NULL);) {
        if (item.kind != ITEM_CALLER)
            finish_trace(&reading);
        if (item.kind == ITEM_IBS)
            read_ibs_item(&reading, &item);
        else if (item.kind != ITEM_CALLER)
            read_plain_sample(&reading, &item);
        else if (chain->count < MAX_CHAIN)
            reading.chain[chain->count++] = item.value;
        else
            note(&sink->notes, &deep_trace, 1, item.offset);
    }
    finish_trace(&reading);
    mapped_release_behind(buffer->file, border->at, border[1].at);
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    return CONTAINER_OF(source, const struct oprofile, source)->borders.items[chunk].at;
}

static void close_buffer(struct source *source)
{
    struct oprofile *buffer = CONTAINER_OF(source, struct oprofile, source);
    vec_free(&buffer->borders);
    hashmap_free(&buffer->modules);
    free(buffer);
}

static bool choose_variant(struct span bytes, const struct settings *settings,
                           struct stream *stream, unsigned *target, struct error *error)
{
    unsigned given = 2;
    if (!settings_choice(settings, "word-size", (const char *const[]){"4", "8", NULL}, &given,
                         error) ||
        !settings_choice(settings, "branch-target", (const char *const[]){"no", "yes", NULL},
                         target, error))
        return false;
    size_t word_size = given ? 8 : 4;
    if (given == 2 && !detect_word_size(bytes, &word_size, error))
        return false;
    *stream = stream_over(bytes, word_size);
    stream->has_target = *target == TARGET_PRESENT;
    return true;
}

static void add_facts(const struct oprofile *buffer, struct recording *recording)
{
    fact_text(recording, "container",
              vec_last(&buffer->borders)->saw_xen ? "xenoprof" : "oprofile");
    fact_number(recording, "word_size", buffer->stream.word_size);
    if (buffer->ibs_seen & BIT(IBS_OP))
        fact_text(recording, "branch_target", buffer->stream.has_target ? "yes" : "no");
    if (buffer->ibs_seen && !buffer->traits)
        note(&recording->notes, &unknown_cpu, 0, NO_OFFSET);
}

bool oprofile_open(struct recording *recording, const struct settings *settings,
                   struct error *error)
{
    struct oprofile *buffer = NEW(struct oprofile);
    buffer->source =
        (struct source){.decode = decode, .first_moment = first_moment, .close = close_buffer};
    buffer->file = &recording->input.content;
    hashmap_init(&buffer->modules, 1, 1);
    vec_push(&recording->sources, &buffer->source);

    struct ibs_cpu cpu = {0};
    unsigned target = TARGET_UNDECIDED;
    if (!ibs_cpu_settle(&cpu, recording, settings, error) ||
        !choose_variant(buffer->file->bytes, settings, &buffer->stream, &target, error))
        return false;
    buffer->traits = ibs_cpu_traits(cpu);
    if (!first_pass(buffer, recording, target, error))
        return false;
    const struct walk *end = vec_last(&buffer->borders);
    if (!end->escapes && !stream_has_item(&buffer->stream, 0))
        return fail(error, "offset 0x0: not an oprofile buffer of %zu-byte words",
                    buffer->stream.word_size);
    buffer->has_domains = end->saw_domains;
    recording->offers |= buffer->has_domains ? HAS_DOMAIN : 0;
    if (buffer->stream.word_size == 4)
        recording->machine = EM_386;
    add_facts(buffer, recording);
    return true;
}
