#include "report/blocks.h"

#include "core/progress.h"
#include "core/user_files.h"

#include <fnmatch.h>

enum { LONGEST_OPEN_TABLE = 30 };

void pb_blocks_add(json_t *blocks, const char *kind, json_t *content, const char *title,
                   const char *subject)
{
    PB_AUTO_JSON json_t *block = json_pack(
        "{s:s++, s:o, s:b}", "title", title, *subject ? ": " : "", subject, kind, content, "folded",
        pb_equal(kind, "table") && json_array_size(content) > LONGEST_OPEN_TABLE);
    if (!pb_equal(kind, "table") || json_array_size(content) > 1)
        json_array_append(blocks, block);
}

void pb_blocks_add_sized(json_t *blocks, json_t *table, json_t *sizes, const char *title,
                         const char *subject)
{
    size_t place = json_array_size(blocks);
    pb_blocks_add(blocks, "table", table, title, subject);
    if (sizes)
        json_object_update_new(json_array_get(blocks, place),
                               json_pack("{s:o, s:b}", "sizes", sizes, "folded", false));
}

void pb_table_add_row(json_t *table, const char *const *cells)
{
    PB_AUTO(pb_strings) row = {0};
    pb_strings_extend(&row, cells);
    json_array_append_new(table, pb_json_from_strings(&row));
}

void pb_blocks_print(const json_t *blocks)
{
    PB_JSON_EACH (block, blocks) {
        if (block_index)
            printf("\n%s\n", pb_json_text(block, "title"));
        pb_json_print_table(json_object_get(block, "table") ?: json_object_get(block, "facts"));
    }
}

int pb_blocks_write(const char *path, const char *title, const json_t *blocks, const json_t *data)
{
    PB_AUTO_FREE char *text = fnmatch("*.json", path, FNM_CASEFOLD) == 0
                                  ? json_dumps(data, JSON_INDENT(2) | JSON_REAL_PRECISION(9))
                              : fnmatch("*.htm?(l)", path, FNM_CASEFOLD | FNM_EXTMATCH) == 0
                                  ? pb_report_html(title, blocks)
                                  : pb_report_markdown(title, blocks);
    PB_TRY(pb_user_file_replace(path, text, strlen(text)));
    pb_say("report: %s", path);
    return 0;
}
