/* Verifies the device code that a scan found against an arch list. The verdict is a JSON object
 * that the caller owns. The rules own `ignore` and borrow `arch`. */
#pragma once

#include "core/json.h"
#include "gpu/arch.h"

typedef struct {
    const pb_arch_list *arch;
    pb_strings ignore; /* patterns of paths or names */
    /* PTX counts only if this is set, since nvcc's default (sm_75 with PTX) would pass for any
     * arch. */
    bool allow_ptx;
    bool required; /* finding no device code is an error */
} pb_verdict_rules;

void pb_verdict_rules_release(pb_verdict_rules *rules);

/* Returns a new object, which is what `verify --json` prints. */
json_t *pb_verdict_new(const json_t *files, const pb_verdict_rules *rules);
/* Adds a sentence to `faults` for each problem in the verdict. */
void pb_verdict_faults(const json_t *verdict, pb_strings *faults);
/* A new array of rows of text: the heading, then each file by each arch. */
json_t *pb_verdict_table(const json_t *verdict);
/* Fails with a message that lists the first few of those faults. */
int pb_verdict_fail(const pb_strings *faults);
/* Says that the step has passed, and for which archs. */
void pb_verdict_announce(const json_t *verdict, const char *step);
