#include "cmd/messages.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/output.h"

void print_message(const char *format, ...)
{

    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    struct output output = {STDERR_FILENO};
    put_text(&output.buffer, "bsdecode: ");
    put_printable(&output.buffer, span_of(text));
    put_char(&output.buffer, '\n');
    output_flush(&output);
    buffer_free(&output.buffer);
}

const char *display_path(const char *path)
{
    return strcmp(path, "-") ? path : "standard input";
}

enum status print_error(const char *path, const struct error *error)
{
    print_message("%s%s%s", path ? display_path(path) : "", path ? ": " : "", error->message);
    return error->usage ? STATUS_USAGE : STATUS_INPUT;
}

void print_remarks(const struct notes *remarks)
{
    vec_each (note, &remarks->list) {
        AUTO_BUFFER text = {0};
        put_note(&text, note);
        print_message("%s", buffer_text(&text));
    }
}

void print_notes(const char *path, const struct notes *notes, enum severity least)
{
    vec_each (note, &notes->list) {
        if (note->kind->severity < least)
            continue;
        AUTO_BUFFER text = {0};
        put_note(&text, note);
        print_message("warning: %s%s%s", path ? display_path(path) : "", path ? ": " : "",
                      buffer_text(&text));
    }
}
