/* AMD Instruction-Based Sampling. */
#include <elf.h>

#include "decoders/ibs/containers.h"

static const struct option_spec options[] = {
    {"cpu-model", "CPU", "the processor that was sampled: zen4, k10, ... or FAMILY,MODEL"},
    {"word-size", "4|8", "bytes in a word of an oprofile buffer (default: detected)"},
    {"branch-target", "yes|no", "whether oprofile's op items end in a target (default: detected)"},
    {0},
};

static enum likelihood probe(const struct input *input)
{
    return toolkit_probe(input->content.bytes) ? THIS_FORMAT : oprofile_probe(input->content.bytes);
}

static bool open_file(struct recording *recording, const struct open_request *request,
                      struct error *error)
{
    recording->machine = EM_X86_64;
    recording->tasks.untimed = true;
    if (toolkit_probe(recording->input.content.bytes))
        return toolkit_open(recording, request->settings, error);
    return oprofile_open(recording, request->settings, error);
}

const struct decoder ibs_decoder = {
    .name = "ibs",
    .summary = "AMD IBS samples",
    .options = options,
    .probe = probe,
    .open = open_file,
    .claim = ibs_claim,
};
