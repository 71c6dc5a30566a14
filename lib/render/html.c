#include "render/html.h"

#include "render/html/assets.h"
#include "render/html_tables.h"

static void put_tables(struct page_texts *texts, const char *key, struct table *const *tables,
                       size_t count, struct output *output)
{
    put_format(&output->buffer, ",\n\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        put_text(&output->buffer, i ? "," : "");
        put_page_table(texts, tables[i], output);
    }
    put_char(&output->buffer, ']');
}

static void put_data(const struct page *page, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_page_string(out, "{\"title\":", page->title);
    put_page_string(out, ",\"headline\":", page->headline);
    put_text(out, ",\n\"findings\":[");
    for (size_t i = 0; page->findings && i < page->findings->list.count; i++)
        put_page_string(out, i ? "," : "", page->findings->list.items[i].detail);
    put_text(out, "],\n\"notes\":");
    put_json_notes(out, page->notes);
    struct page_texts texts = {0};
    put_tables(&texts, "tables", page->tables, page->table_count, output);
    put_tables(&texts, "parts", page->parts, page->part_count, output);
    put_text(out, ",\n\"texts\":");
    put_page_texts(&texts, output);
    put_char(out, '}');
}

void render_html(const struct page *page, struct output *output)
{
    struct buffer *out = &output->buffer;
    put_format(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>bsdecode report</title>\n<style>%s</style>\n</head>\n<body>\n"
               "<noscript>This report needs JavaScript, and no network. Where scripts are blocked, "
               "save the file and open the copy.</noscript>\n"
               "<script id=\"data\" type=\"application/json\">",
               html_style_digest, html_script_digest, html_style);
    put_data(page, output);
    put_format(out, "</script>\n<script>%s</script>\n</body>\n</html>\n", html_script);
}
