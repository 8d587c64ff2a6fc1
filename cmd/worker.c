#include "verbs.h"

#include "build/remote/worker.h"
#include "core/progress.h"

int pb_verb_worker(pb_arguments *arguments)
{
    PB_AUTO_JSON json_t *request = NULL;
    int exit_code =
        pb_worker_read_request(&arguments->build, &request) < 0 ? pb_error_report() : -1;
    while (exit_code < 0) {
        PB_OWNED(pb_build) *build = NULL;
        if (pb_build_open(&arguments->build, &build) == 0 && pb_worker_build(build) == 0)
            exit_code = 0;
        else if (!pb_build_can_recover(build, &arguments->build.distrusted))
            exit_code = pb_build_failure(build);
    }
    pb_progress_stop();
    fprintf(stderr, "\n" PB_WORKER_EXIT_LINE "%d\n", exit_code);
    return exit_code;
}
