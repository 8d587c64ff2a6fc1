/* A report is gathered as JSON, laid out as blocks, and then written in one form. */
#pragma once

#include "build/context.h"
#include "report/blocks.h"

json_t *pb_report_gather(const pb_build *build, int exit_code, const char *digest);
/* Masks, in every string of `report`, what looks like a secret or is the value of one. */
void pb_report_mask_secrets(json_t *report, const pb_build *build);

json_t *pb_report_blocks(const json_t *report);
/* The member "seconds", for a person. */
char *pb_report_duration(const json_t *object);
