#include "report/report.h"

#include "build/context.h"
#include "core/progress.h"
#include "recipe/matrix.h"
#include "report/parts.h"

#include "core/user_files.h"
#include <fnmatch.h>

static bool ends_in(const char *path, const char *pattern)
{
    return fnmatch(pattern, path, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

int pb_report_check(const pb_strings *paths)
{
    PB_EACH (path, *paths) {
        if (!ends_in(*path, "*.@(md|markdown|json|html|htm)") || pb_is_directory(*path))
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
    if (!paths->count)
        return 0;
    PB_AUTO_JSON json_t *report = pb_report_gather(build, exit_code, digest);
    pb_report_mask_secrets(report, build);
    PB_AUTO_JSON json_t *blocks = pb_report_blocks(report);
    PB_AUTO_FREE char *title =
        pb_format("%s: %s", pb_json_text(report, "name"), pb_json_text(report, "result"));
    PB_EACH (path, *paths) {
        PB_AUTO_FREE char *text = ends_in(*path, "*.json")
                                      ? json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9))
                                  : ends_in(*path, "*.htm?(l)") ? pb_report_html(title, blocks)
                                                                : pb_report_markdown(title, blocks);
        PB_AUTO_FREE char *own_path = pb_variant_path(*path, build->options->variant);
        PB_TRY(pb_user_file_replace(own_path, text, strlen(text)));
        pb_say("report: %s", own_path);
    }
    return 0;
}
