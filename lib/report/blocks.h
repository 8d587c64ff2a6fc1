/* What a person is shown, before it takes a form: an array of blocks. Each has a "title", and one
 * of "table" (rows; the first is the heading), "facts" (pairs), "text" and "timeline" (a build's
 * steps). A long table has "folded", and one that is also a picture has "sizes". */
#pragma once

#include "core/json.h"

/* Takes `content`. A table of only a heading is left out. `subject` may be empty. */
void pb_blocks_add(json_t *blocks, const char *kind, json_t *content, const char *title,
                   const char *subject);
/* Takes the table, and `sizes`, which has a number for each row below the heading or is NULL. */
void pb_blocks_add_sized(json_t *blocks, json_t *table, json_t *sizes, const char *title,
                         const char *subject);
void pb_table_add_row(json_t *table, const char *const *cells);

#define PB_ROW(table, ...) pb_table_add_row(table, PB_ARGV(__VA_ARGS__))

char *pb_report_markdown(const char *title, const json_t *blocks);
char *pb_report_html(const char *title, const json_t *blocks);
/* For a terminal. It shows only tables and facts. */
void pb_blocks_print(const json_t *blocks);
/* The name's ending chooses the form; .json gets `data`. */
int pb_blocks_write(const char *path, const char *title, const json_t *blocks, const json_t *data);
