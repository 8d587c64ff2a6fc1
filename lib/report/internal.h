/*
 * Internal to reports: one is gathered as JSON, masked, laid out as blocks, and then rendered.
 *
 * The caller frees every result.
 */
#pragma once

#include "build/context.h"
#include "report/blocks.h"

json_t *pb_report_gather(const pb_build *build, int exit_code, const char *digest);
/* Masks, in every string of `report`, what looks like a secret or is the value of one. */
void pb_report_mask_secrets(json_t *report, const pb_build *build);

json_t *pb_report_blocks(const json_t *report);
/* Formats the member "seconds" as a duration. */
char *pb_report_duration(const json_t *object);
