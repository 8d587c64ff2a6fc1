/* Renders blocks as one HTML page, with no scripts and no external resources. */
#include "report/internal.h"

static const char style[] =
    ":root{color-scheme:light dark;--line:#8884;--good:#2e9e5b;--bad:#d64545}"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}"
    "h2{font-size:1.1rem;margin:1.8rem 0 .4rem}table{border-collapse:collapse}"
    "td,th{text-align:left;padding:.25rem .9rem .25rem 0;border-bottom:1px solid var(--line);"
    "vertical-align:top}td.long{overflow-wrap:anywhere}th{white-space:nowrap}"
    "pre{background:#8882;padding:.7rem;white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px}"
    ".good{color:var(--good)}.bad{color:var(--bad);font-weight:600}"
    ".timeline{width:100%}.timeline td{white-space:nowrap}.track{width:70%}"
    ".sizes{width:100%}.sizes .track{width:45%}.sizes td:not(.long){white-space:nowrap}"
    ".bar{height:1.2em;min-width:2px;border-radius:2px;background:#4a86d8}.bar.bad{background:var(-"
    "-bad)}";

enum { LONGEST_UNBROKEN = 32 };

static void add_escaped(pb_buffer *page, const char *text)
{
    for (const char *c = text; *c; c++)
        pb_buffer_printf(page, strchr("<>&\"", *c) ? "&#%d;" : "%c", *c);
}

static const char *class_of(const char *text)
{
    PB_AUTO(pb_strings) good = pb_split("passed built yes compatible sibling", " ");
    PB_AUTO(pb_strings) bad = pb_split("failed no partial ptx-only no-ptx", " ");
    return pb_strings_has(&good, text)       ? "good"
           : pb_strings_has(&bad, text)      ? "bad"
           : strlen(text) > LONGEST_UNBROKEN ? "long"
                                             : "";
}

static void add_cell(pb_buffer *page, const char *text, bool heading)
{
    const char *class = heading ? "" : class_of(text);
    pb_buffer_printf(page, "<%s%s%s>", heading ? "th" : "td", *class ? " class=" : "", class);
    add_escaped(page, text);
    pb_buffer_printf(page, heading ? "</th>" : "</td>");
}

static void add_table(pb_buffer *page, const json_t *rows, bool of_facts, const json_t *sizes)
{
    double largest = 1;
    PB_JSON_EACH (size, sizes)
        largest = PB_MAX(largest, json_number_value(size));
    pb_buffer_printf(page, "<table%s>\n", sizes ? " class=sizes" : "");
    PB_JSON_EACH (row, rows) {
        pb_buffer_printf(page, "<tr>");
        PB_JSON_EACH (cell, row)
            add_cell(page, json_string_value(cell), (of_facts ? cell_index : row_index) == 0);
        if (sizes && row_index)
            pb_buffer_printf(
                page, "<td class=track><div class=bar style=\"width:%.2f%%\"></div></td>",
                100 * json_number_value(json_array_get(sizes, row_index - 1)) / largest);
        pb_buffer_printf(page, "</tr>\n");
    }
    pb_buffer_printf(page, "</table>\n");
}

static double number_of(const json_t *step, const char *key)
{
    return json_number_value(json_object_get(step, key));
}

static void add_timeline(pb_buffer *page, const json_t *steps)
{
    double end = 0.001;
    PB_JSON_EACH (step, steps)
        end = PB_MAX(end, number_of(step, "start") + number_of(step, "seconds"));
    pb_buffer_printf(page, "<table class=timeline>\n");
    PB_JSON_EACH (step, steps) {
        PB_AUTO_FREE char *duration = pb_report_duration(step);
        bool ran = json_object_get(step, "start");
        pb_buffer_printf(page, "<tr>");
        add_cell(page, pb_json_text(step, "name"), true);
        add_cell(page, pb_json_text(step, "status"), false);
        add_cell(page, ran ? duration : "", false);
        pb_buffer_printf(page, "<td class=track>");
        if (ran)
            pb_buffer_printf(
                page, "<div class=\"bar %s\" style=\"margin-left:%.2f%%;width:%.2f%%\"></div>",
                class_of(pb_json_text(step, "status")), 100 * number_of(step, "start") / end,
                100 * number_of(step, "seconds") / end);
        pb_buffer_printf(page, "</td></tr>\n");
    }
    pb_buffer_printf(page, "</table>\n");
}

static void add_element(pb_buffer *page, const char *tag, const char *text)
{
    pb_buffer_printf(page, "<%s>", tag);
    add_escaped(page, text);
    pb_buffer_printf(page, "</%s>\n", tag);
}

char *pb_report_html(const char *title, const json_t *blocks)
{
    pb_buffer page = {0};
    pb_buffer_printf(&page,
                     "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
                     "<meta name=viewport content=\"width=device-width\">\n<style>%s</style>\n",
                     style);
    add_element(&page, "title", title);
    add_element(&page, "h1", title);
    PB_JSON_EACH (block, blocks) {
        const json_t *table = json_object_get(block, "table"),
                     *facts = json_object_get(block, "facts");
        bool folded = json_is_true(json_object_get(block, "folded"));
        add_element(&page, "h2", pb_json_text(block, "title"));
        if (folded)
            pb_buffer_printf(&page, "<details><summary>%zu rows</summary>\n",
                             json_array_size(table) - 1);
        if (table || facts)
            add_table(&page, table ?: facts, !table, json_object_get(block, "sizes"));
        else if (pb_json_text(block, "text"))
            add_element(&page, "pre", pb_json_text(block, "text"));
        else
            add_timeline(&page, json_object_get(block, "timeline"));
        pb_buffer_printf(&page, "%s", folded ? "</details>\n" : "");
    }
    pb_buffer_printf(&page, "</html>\n");
    return page.data;
}
