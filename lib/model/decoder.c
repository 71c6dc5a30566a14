#include "model/decoder.h"

#include "base/archive.h"

const char *pmu_event_cap(const struct pmu_event *event, const char *name)
{
    for (size_t i = 0; i < event->cap_count; i++)
        if (!strcmp(event->caps[i].name, name))
            return event->caps[i].value;
    return NULL;
}

static enum likelihood probe(const struct decoder *decoder, const struct input *input)
{
    if (!decoder->probe || (input->is_directory && !decoder->is_container))
        return NOT_THIS_FORMAT;
    return decoder->probe(input);
}

static void explain_undetected(const struct input *input, const struct open_request *request,
                               struct error *error)
{
    AUTO_BUFFER likely = {0};
    AUTO_BUFFER all = {0};
    for (const struct decoder *const *each = request->decoders; *each; each++) {
        if (probe(*each, input) != NOT_THIS_FORMAT)
            put_format(&likely, "%s--%s for %s", likely.size ? ", or " : "", (*each)->name,
                       (*each)->summary);
        if ((*each)->open)
            put_format(&all, "%s--%s", all.size ? ", " : "", (*each)->name);
    }
    if (likely.size)
        error_set(error, false, "cannot be sure of the format; give %s", buffer_text(&likely));
    else
        error_set(error, false,
                  "offset 0x0: not a format that bsdecode recognises; if it is one, name it (%s)",
                  buffer_text(&all));
}

/* One of the decoder's own options confirms a likely format as well as its flag does. */
static bool is_confirmed(const struct decoder *decoder, const struct input *input,
                         const struct settings *settings)
{
    enum likelihood likelihood = probe(decoder, input);
    for (const struct option_spec *option = decoder->options; option && option->name; option++)
        if (likelihood == POSSIBLY_THIS_FORMAT && settings_get(settings, option->name))
            return true;
    return likelihood == THIS_FORMAT;
}

static const struct decoder *choose(const struct input *input, const struct open_request *request,
                                    struct error *error)
{
    const struct decoder *sure = NULL;
    size_t sure_count = 0;
    for (const struct decoder *const *each = request->decoders; *each; each++) {
        if ((request->selected && !(*each)->is_container) ||
            !is_confirmed(*each, input, request->settings))
            continue;
        if ((*each)->is_container)
            return *each;
        sure = *each;
        sure_count++;
    }
    /* What an archive holds can look like a format without a header. */
    if (!refuse_archive(input->content.bytes, error))
        return NULL;
    if (input->is_directory)
        error_set(error, false,
                  "this directory holds no recording: it has no perf.data named 'data'");
    else if (!input->content.bytes.size)
        error_set(error, false, "the file is empty");
    else if (request->selected && !request->selected->open)
        error_set(error, false, "offset 0x0: not a perf.data, which --%s needs",
                  request->selected->name);
    else if (request->selected || sure_count == 1)
        return request->selected ? request->selected : sure;
    else
        explain_undetected(input, request, error);
    return NULL;
}

static bool load_unless_fed(struct input *input, const struct open_request *request,
                            struct error *error)
{
    for (const struct decoder *const *each = request->decoders; *each; each++)
        if ((*each)->reads_feeds && probe(*each, input) == THIS_FORMAT)
            return true;
    return input_load(input, "only perf.data can be read as it comes", error);
}

static bool open_recording(struct recording *recording, const struct open_request *request,
                           struct error *error)
{
    if (!load_unless_fed(&recording->input, request, error))
        return false;
    const struct decoder *decoder = choose(&recording->input, request, error);
    if (!decoder)
        return false;
    recording->format = decoder->name;
    return decoder->open(recording, request, error) &&
           (recording->arriving ||
            (tasks_seal(&recording->tasks, error) && recording_end_input(recording, error)));
}

struct recording *recording_open(const struct input *input, struct catalog *catalog,
                                 const struct open_request *request, struct error *error)
{
    struct recording *recording = recording_new(input, catalog);
    if (open_recording(recording, request, error))
        return recording;
    recording_free(recording);
    return NULL;
}
