#include "report/report.h"

#include "build/context.h"
#include "core/user_files.h"
#include "report/github.h"
#include "report/internal.h"

#include <fnmatch.h>

int pb_report_check(const pb_strings *paths)
{
    PB_EACH (path, *paths) {
        if (fnmatch("*.@(md|markdown|json|html|htm)", *path, FNM_CASEFOLD | FNM_EXTMATCH) != 0 ||
            pb_is_directory(*path))
            return pb_fail_usage("--report takes a file that ends in .md, .json or .html, not %s",
                                 *path);
        PB_TRY(pb_user_make_parent(*path));
        PB_AUTO(pb_staged_file) trial = {0};
        PB_TRY(pb_user_file_open(&trial, *path));
    }
    return 0;
}

int pb_report_write(const pb_strings *paths, const pb_build *build, int exit_code,
                    const char *digest)
{
    bool has_summary = exit_code && pb_github_summary_path();
    if (!paths->count && !has_summary)
        return 0;
    PB_AUTO_JSON json_t *report = pb_report_gather(build, exit_code, digest);
    pb_report_mask_secrets(report, build);
    PB_AUTO_JSON json_t *blocks = pb_report_blocks(report);
    const char *platform = build->options->is_one_of_several
                               ? pb_build_text(build, " for %s", build->platform->name)
                               : "";
    PB_AUTO_FREE char *title = pb_format("%s%s: %s", pb_json_text(report, "name"), platform,
                                         pb_json_text(report, "result"));
    if (has_summary)
        pb_github_add_to_summary(title, blocks);
    PB_EACH (path, *paths) {
        PB_AUTO_FREE char *own_path = pb_build_own_path(build, *path);
        PB_TRY(pb_blocks_write(own_path, title, blocks, report));
    }
    return 0;
}
