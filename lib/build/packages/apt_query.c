#include "build/packages/apt_query.h"

#include "build/packages/apt.h"

int pb_apt_query(pb_runner *runner, const pb_strings *argv, pb_buffer *output)
{
    off_t logged = lseek(runner->log, 0, SEEK_END);
    runner->capture = output;
    int status = pb_runner_try(runner, (const char *const *)argv->items);
    runner->capture = NULL;
    return ftruncate(runner->log, logged) < 0 ? pb_fail_errno("cannot write %s", runner->log_path)
                                              : status;
}

int pb_apt_find_candidates(pb_runner *runner, const pb_strings *names, json_t *versions)
{
    PB_AUTO(pb_strings)
    argv = pb_split("apt-cache " PB_APT_STATE_OPTIONS " --no-all-versions show", " ");
    pb_strings_extend(&argv, (const char *const *)names->items);
    PB_AUTO(pb_buffer) output = {0};
    PB_TRY(pb_apt_query(runner, &argv, &output));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    const char *name = "";
    PB_EACH (line, lines) {
        name = pb_after(*line, "Package: ") ?: name;
        pb_json_set_text(versions, name, pb_after(*line, "Version: "));
    }
    return 0;
}

int pb_apt_keep_in_suite(pb_runner *runner, const char *name, const char *suite, const char *kept,
                         const char **version)
{
    if (!kept || pb_equal(kept, *version))
        return 0;
    PB_AUTO(pb_strings) argv = pb_split("apt-cache " PB_APT_STATE_OPTIONS " madison", " ");
    pb_strings_add(&argv, name);
    PB_AUTO(pb_buffer) output = {0};
    PB_TRY(pb_apt_query(runner, &argv, &output));
    /* A line is: NAME | VERSION | URL SUITE/COMPONENT CPU Packages */
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines) {
        PB_AUTO(pb_strings) words = pb_split(*line, "| ");
        if (words.count > 3 && pb_equal(words.items[1], kept) &&
            pb_after(pb_after(words.items[3], suite) ?: "", "/"))
            *version = kept;
    }
    return 0;
}
