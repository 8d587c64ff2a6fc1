/*
 * A document as an array of blocks, which can be rendered as Markdown, as HTML or for a terminal.
 *
 * Each block has a "title", and one of "table" (rows; the first is the heading), "facts" (pairs),
 * "text" and "timeline" (a build's steps). A long table has "folded", and one that is drawn with
 * bars has "sizes". The caller owns the array, and frees the rendered text.
 */
#pragma once

#include "core/json.h"

/* Takes ownership of `content`. A table with only a heading is dropped. `subject` may be empty. */
void pb_blocks_add(json_t *blocks, const char *kind, json_t *content, const char *title,
                   const char *subject);
/* Takes ownership of `table` and of `sizes`, which is NULL or has a number for each data row. */
void pb_blocks_add_sized(json_t *blocks, json_t *table, json_t *sizes, const char *title,
                         const char *subject);
void pb_table_add_row(json_t *table, const char *const *cells);

#define PB_ROW(table, ...) pb_table_add_row(table, PB_ARGV(__VA_ARGS__))

char *pb_report_markdown(const char *title, const json_t *blocks);
char *pb_report_html(const char *title, const json_t *blocks);
/* Prints the tables and facts to stdout. */
void pb_blocks_print(const json_t *blocks);
/* The file's extension chooses the format. A .json file gets `data`. */
int pb_blocks_write(const char *path, const char *title, const json_t *blocks, const json_t *data);
