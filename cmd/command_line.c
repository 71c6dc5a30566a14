#include "cmd/command_line.h"

#include "base/escape.h"

static void put_shell_word(struct buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,:/@%";
    bool is_plain = *word && !word[strspn(word, plain)];
    put_text(out, is_plain ? " " : " '");
    for (; *word; word++)
        put_text(out, *word == '\'' ? "'\\''" : (char[]){*word, 0});
    put_text(out, is_plain ? "" : "'");
}

void put_argument(struct command_line *line, const char *option, const char *value)
{
    AUTO_BUFFER raw = {0}, text = {0};
    if (option)
        put_format(&raw, " %s%s", option[1] ? "--" : "-", option);
    if (value)
        put_shell_word(&raw, value);
    put_printable(&text, buffer_span(&raw));
    size_t width = text_width(buffer_span(&text));
    if (line->width && line->column + width + strlen(" \\") > line->width) {
        put_text(line->out, " \\\n ");
        line->column = 1;
    }
    put_bytes(line->out, text.data, text.size);
    line->column += width;
}

void put_inputs(struct command_line *line, const struct arguments *arguments)
{
    vec_each (path, &arguments->files)
        if (arguments->files.count > 1 || strcmp(*path, DEFAULT_FILE) != 0)
            put_argument(line, "i", *path);
}
