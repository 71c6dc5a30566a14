#include <unistd.h>

#include "cmd/messages.h"
#include "cmd/options.h"
#include "cmd/session.h"
#include "cmd/signals.h"

extern const struct command info_command, report_command, annotate_command, browse_command,
    dump_command, export_command, diff_command, script_command, buildid_list_command;

static const struct command *const commands[] = {
    &info_command,   &report_command, &annotate_command, &browse_command,       &dump_command,
    &export_command, &diff_command,   &script_command,   &buildid_list_command,
};

static enum status print_to(int fd, struct buffer *text)
{
    struct output output = {fd, .buffer = *text};
    bool written = output_flush(&output);
    buffer_free(&output.buffer);
    return written ? STATUS_DONE : STATUS_INPUT;
}

static enum status print_overview(int fd)
{
    struct buffer out = {0};
    put_text(&out, "Usage: bsdecode COMMAND [OPTION...] [FILE...]\n\n"
                   "Decode hardware traces: perf.data with branch stacks, Intel PT, AMD IBS, Arm "
                   "SPE and\nPOWER trace-IMC.\n\nCommands:\n");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        put_help_entry(&out, commands[i]->name, commands[i]->summary);
    put_text(&out,
             "\n`bsdecode COMMAND --help` lists a command's options; `bsdecode --version` gives "
             "the version.\n");
    return print_to(fd, &out);
}

static enum status print_help(const struct command *command)
{
    struct buffer out = {0};
    put_help(&out, command);
    return print_to(STDOUT_FILENO, &out);
}

static const struct command *find_command(const char *name)
{
    const char *names[ARRAY_SIZE(commands)];
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        names[i] = commands[i]->name;
        if (!strcmp(name, names[i]))
            return commands[i];
    }
    struct error error;
    explain_unknown_word(&error, "command", span_of(name), names, ARRAY_SIZE(names));
    print_error(NULL, &error);
    return NULL;
}

static enum status run(const struct command *command, int count, char **words, bool as_perf)
{
    CLEANUP(arguments_free) struct arguments arguments = {.as_perf = as_perf};
    struct error error;
    if (!parse_arguments(command, count, words, &arguments, &error))
        return print_error(NULL, &error);
    if (settings_get(&arguments.settings, "help"))
        return print_help(command);
    struct session session;
    if (session_start(&session, &arguments))
        command->run(&session);
    return session_end(&session);
}

static enum status dispatch(int count, char **words)
{
    if (count < 2) {
        print_overview(STDERR_FILENO);
        return STATUS_USAGE;
    }
    const char *word = words[1];
    if (!strcmp(word, "--version") || !strcmp(word, "version")) {
        struct buffer out = {0};
        put_text(&out, "bsdecode " BSDECODE_VERSION "\n");
        return print_to(STDOUT_FILENO, &out);
    }
    bool wants_help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (wants_help && count == 2)
        return print_overview(STDOUT_FILENO);
    const char *name = words[1 + wants_help];
    bool as_perf = !strcmp(path_basename(words[0]), "perf");
    if (as_perf && strcmp(name, "script") != 0 && strcmp(name, "buildid-list") != 0) {
        print_message("%s is bsdecode, which stands in for perf script and perf buildid-list "
                      "only; run the real perf for '%s'",
                      words[0], name);
        return STATUS_USAGE;
    }
    const struct command *command = find_command(name);
    if (!command)
        return STATUS_USAGE;
    return wants_help ? print_help(command) : run(command, count - 2, words + 2, as_perf);
}

int main(int count, char **words)
{
    catch_signals();
    return (int)dispatch(count, words);
}
