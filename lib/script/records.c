/* The PERF_RECORD_ lines: mappings, tasks, context switches and losses. */
#include "base/escape.h"
#include "script/printer.h"

/* As recorded, whatever this machine's values are. */
enum {
    RECORDED_READ = 1,
    RECORDED_WRITE = 2,
    RECORDED_EXECUTE = 4,
    RECORDED_SHARED = 1,
};

static void put_identity(const struct task_change *map, struct buffer *out)
{
    if (map->build_id.data) {
        put_text(out, " <");
        put_hex_bytes(out, map->build_id);
        put_char(out, '>');
    } else {
        put_format(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor, map->inode,
                   map->generation);
    }
    put_format(out, "]: %c%c%c%c ", map->protection & RECORDED_READ ? 'r' : '-',
               map->protection & RECORDED_WRITE ? 'w' : '-',
               map->protection & RECORDED_EXECUTE ? 'x' : '-',
               map->map_flags & RECORDED_SHARED ? 's' : 'p');
}

static void put_mapping(struct printer *printer, const struct sample *sample, struct buffer *out)
{
    struct task_change map = *sample->change;
    bool is_of_process = map.pid != -1 && sample->mode != MODE_KERNEL;
    if (printer->options->upgrades_mappings && is_of_process && !map.has_identity) {
        map.has_identity = true;
        map.protection = RECORDED_READ | (map.is_data ? 0 : RECORDED_EXECUTE);
    }
    if (printer->options->rebases_files && is_of_process) {
        struct locator *locator = &printer->worker->locator;
        locator_enter(locator, sample);
        /* Not the place's offset: another record of this moment may lie over this one. */
        struct place place = {locate(locator, map.start + map.size - 1).module, map.offset};
        map.start = rebased_address(printer->worker->recording->catalog, place, map.start);
    }
    put_format(out, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
               map.has_identity ? "2" : "", map.pid, map.tid, map.start, map.size, map.offset);
    if (map.has_identity)
        put_identity(&map, out);
    else
        put_text(out, map.is_data ? "]: r " : "]: x ");
    put_printable(out, map.name);
}

static void put_switch(const struct sample *sample, struct buffer *out)
{
    struct sample_details details = details_of(sample);
    const char *direction = !details.switches_out ? "IN"
                            : details.preempted   ? "OUT preempt"
                                                  : "OUT";
    put_format(out, "SWITCH%s %-11s", details.has_other ? "_CPU_WIDE" : "", direction);
    if (details.has_other)
        put_format(out, "  %s pid/tid: %5d/%-5d", details.switches_out ? "next" : "prev",
                   (i32)details.other_pid, (i32)details.other_tid);
}

void put_record(struct printer *printer, const struct sample *sample, struct buffer *out)
{
    const struct task_change *change = sample->change;
    put_text(out, "PERF_RECORD_");
    if (sample->kind == KIND_MMAP) {
        put_mapping(printer, sample, out);
    } else if (sample->kind == KIND_COMM) {
        put_text(out, change->is_exec ? "COMM exec: " : "COMM: ");
        put_printable(out, change->name);
        put_format(out, ":%d/%d", change->pid, change->tid);
    } else if (sample->kind == KIND_SWITCH) {
        put_switch(sample, out);
    } else if (sample->kind == KIND_LOST) {
        struct sample_details details = details_of(sample);
        put_format(out, "LOST%s lost %" PRIu64, details.has_id ? "" : "_SAMPLES", details.lost);
    } else {
        put_format(out, "%s(%d:%d):(%d:%d)", sample->kind == KIND_FORK ? "FORK" : "EXIT",
                   change->pid, change->tid, change->parent_pid, change->parent_tid);
    }
}
