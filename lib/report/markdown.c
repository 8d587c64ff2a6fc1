#include "report/internal.h"

#include <ctype.h>

/* An underscore inside a word is no markup, and names are full of them. */
static void add_escaped(pb_buffer *text, const char *value)
{
    for (const char *c = value; *c; c++) {
        bool inside_word =
            *c == '_' && c > value && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
        bool special = strchr("\\`*_[]<>|&~$", *c) && !inside_word;
        pb_buffer_printf(text, "%s%c", special ? "\\" : "", (unsigned char)*c < ' ' ? ' ' : *c);
    }
}

static void add_table(pb_buffer *text, const json_t *rows)
{
    PB_JSON_EACH (row, rows) {
        PB_JSON_EACH (cell, row) {
            pb_buffer_printf(text, "| ");
            add_escaped(text, json_string_value(cell));
            pb_buffer_printf(text, " ");
        }
        pb_buffer_printf(text, "|\n");
        for (size_t i = 0; row_index == 0 && i <= json_array_size(row); i++)
            pb_buffer_printf(text, i < json_array_size(row) ? "|---" : "|\n");
    }
}

static void add_facts(pb_buffer *text, const json_t *facts)
{
    PB_JSON_EACH (pair, facts) {
        pb_buffer_printf(text, "- %s: ", json_string_value(json_array_get(pair, 0)));
        add_escaped(text, json_string_value(json_array_get(pair, 1)));
        pb_buffer_printf(text, "\n");
    }
}

/* The fence is longer than any in the text. */
static void add_verbatim(pb_buffer *text, const char *content)
{
    PB_AUTO(pb_buffer) fence = {0};
    pb_buffer_printf(&fence, "```");
    while (strstr(content, fence.data))
        pb_buffer_printf(&fence, "%s", fence.data);
    pb_buffer_printf(text, "%stext\n%s\n%s\n", fence.data, content, fence.data);
}

static void add_steps(pb_buffer *text, const json_t *steps)
{
    PB_AUTO_JSON json_t *rows = json_pack("[[s, s, s]]", "step", "status", "duration");
    PB_JSON_EACH (step, steps) {
        PB_AUTO_FREE char *duration = pb_report_duration(step);
        json_array_append_new(rows, json_pack("[s, s, s]", pb_json_text(step, "name"),
                                              pb_json_text(step, "status"), duration));
    }
    add_table(text, rows);
}

char *pb_report_markdown(const char *title, const json_t *blocks)
{
    pb_buffer text = {0};
    pb_buffer_printf(&text, "# ");
    add_escaped(&text, title);
    pb_buffer_printf(&text, "\n");
    PB_JSON_EACH (block, blocks) {
        bool folded = json_is_true(json_object_get(block, "folded"));
        pb_buffer_printf(&text, "\n## ");
        add_escaped(&text, pb_json_text(block, "title"));
        pb_buffer_printf(&text, "\n\n%s", folded ? "<details>\n\n" : "");
        add_table(&text, json_object_get(block, "table"));
        add_facts(&text, json_object_get(block, "facts"));
        if (pb_json_text(block, "text"))
            add_verbatim(&text, pb_json_text(block, "text"));
        if (json_object_get(block, "timeline"))
            add_steps(&text, json_object_get(block, "timeline"));
        pb_buffer_printf(&text, "%s", folded ? "\n</details>\n" : "");
    }
    return text.data;
}
