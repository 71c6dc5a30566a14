#include "model/recording.h"

static const struct note_kind damaged_wrapper = {"damaged_wrapper", SEVERITY_DAMAGE,
                                                 "the compressed file is damaged", NULL};

struct recording *recording_new(const struct input *input, struct catalog *catalog)
{
    struct recording *recording = NEW(struct recording);
    recording->input = *input;
    recording->catalog = catalog;
    tasks_init(&recording->tasks);
    recording->tasks.parts_hypervisor = !is_first_revision(catalog);
    hashmap_init(&recording->event_positions, 1, 1);
    if (input->wrapper)
        fact_text(recording, "wrapper", "%s", compression_name(input->wrapper));
    return recording;
}

bool recording_end_input(struct recording *recording, struct error *error)
{
    struct input *input = &recording->input;
    if (input->feed && !input_check_end(input, error))
        return false;
    if (input->damage)
        note_detail(&recording->notes, &damaged_wrapper, 0, input->damage_offset, "%s",
                    input->damage);
    return true;
}

void recording_fail(struct recording *recording, const struct error *error)
{
    if (!atomic_exchange(&recording->has_failed, true))
        recording->failure = *error;
}

static bool advance(struct recording *recording, const char *whole_because)
{
    struct source *source = recording->arriving;
    struct error error;
    if (!source)
        return false;
    if (source->advance(source, whole_because, &error) &&
        (recording->arriving || recording_end_input(recording, &error)))
        return true;
    recording->arriving = NULL;
    recording_fail(recording, &error);
    return false;
}

bool recording_next_batch(struct recording *recording)
{
    return advance(recording, NULL);
}

void recording_read_whole(struct recording *recording, const char *reason)
{
    advance(recording, reason);
    vec_each (source, &recording->sources)
        if ((*source)->first_chunk)
            recording_fail(recording,
                           &(struct error){.message = "a pipe cannot be read twice; give --spool"});
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    for (size_t i = recording->sources.count; i--;)
        recording->sources.items[i]->close(recording->sources.items[i]);
    vec_each (fact, &recording->facts)
        free(fact->text);
    vec_each (event, &recording->events)
        free(event->settings);
    vec_free(&recording->sources);
    vec_free(&recording->facts);
    vec_free(&recording->events);
    hashmap_free(&recording->event_positions);
    vec_free(&recording->identified_files);
    notes_free(&recording->notes);
    tasks_free(&recording->tasks);
    input_close(&recording->input);
    free(recording);
}

static struct recorded_event *find_event(struct recording *recording, u32 event)
{
    const u64 *position = hashmap_get(&recording->event_positions, &(u64){event});
    return position ? &recording->events.items[*position - 1] : NULL;
}

bool recording_add_event(struct recording *recording, const char *name, const char *settings,
                         u32 *event, struct error *error)
{
    AUTO_BUFFER unique = {0};
    /* If the numbered name is taken too, it grows: counting on could pass every event each time. */
    for (put_text(&unique, name);; put_format(&unique, "#%zu", recording->events.count + 1)) {
        if (!catalog_add_event(recording->catalog, buffer_text(&unique), event, error))
            return false;
        if (!find_event(recording, *event))
            break;
    }
    vec_push(&recording->events,
             (struct recorded_event){*event, settings ? xstrdup(settings) : NULL});
    *hashmap_put(&recording->event_positions, &(u64){*event}) = recording->events.count;
    return true;
}

void recording_describe_event(struct recording *recording, u32 event, const char *format, ...)
{
    struct recorded_event *recorded = find_event(recording, event);
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *more = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *old = recorded->settings;
    recorded->settings = old ? xasprintf("%s, %s", old, more) : xstrdup(more);
}

static void set_fact(struct recording *recording, struct fact fresh)
{
    vec_each (fact, &recording->facts) {
        if (!strcmp(fact->key, fresh.key)) {
            free(fact->text);
            *fact = fresh;
            return;
        }
    }
    vec_push(&recording->facts, fresh);
}

void fact_text(struct recording *recording, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_fact(recording, (struct fact){key, .text = xvasprintf(format, arguments)});
    va_end(arguments);
}

void fact_number(struct recording *recording, const char *key, u64 number)
{
    set_fact(recording, (struct fact){key, .number = number});
}
