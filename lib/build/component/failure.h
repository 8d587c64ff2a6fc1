/* What to tell the user after a component's commands have failed. */
#pragma once

#include "build/job.h"

/* Adds likely cures to the pending error, and the command that opens the component. `goes_on`
 * says that the next try resumes, and `is_kept` that the failed tree can be opened. */
int pb_explain_failure(const pb_step *component, const pb_job *job, bool goes_on, bool is_kept);
