/* `inspect` and `diff`. */
#include "named_image.h"

#include "core/progress.h"
#include "inspect/inspect.h"
#include "report/blocks.h"
#include "report/report.h"

#include <fnmatch.h>

enum { ROWS_IN_A_TERMINAL = 15, ROWS_IN_A_REPORT = 40 };

static int read_image(const pb_arguments *arguments, const char *operand, pb_contents *contents,
                      const pb_contents *known)
{
    PB_AUTO(pb_named_image) image = {0};
    const char *transport = pb_file_exists(operand) ? pb_transport_of(operand) : NULL;
    if (!transport && pb_file_exists(operand))
        return pb_fail_usage(
            "%s is no OCI layout and no archive of an image; a root file system is rootfs:PATH",
            operand);
    if (!transport &&
        fnmatch("@(oci|oci-archive|docker-archive|docker|rootfs):*", operand, FNM_EXTMATCH) != 0)
        return pb_fail_usage("there is no %s; an image in a registry is docker://REF", operand);
    PB_AUTO_FREE char *name = pb_format("%s%s%s", transport ?: "", transport ? ":" : "", operand);
    PB_TRY(pb_named_image_open(&image, &arguments->build, name));
    return pb_contents_read(contents, &image.origin, known) < 0 ? pb_context("%s", operand) : 0;
}

static int show(const pb_arguments *arguments, const json_t *result,
                json_t *(*lay_out)(const json_t *, size_t))
{
    pb_progress_stop();
    PB_AUTO_JSON json_t *brief = lay_out(result, ROWS_IN_A_TERMINAL);
    PB_AUTO_JSON json_t *blocks = lay_out(result, ROWS_IN_A_REPORT);
    if (arguments->json)
        pb_json_print(result);
    else
        pb_blocks_print(brief);
    fflush(stdout);
    PB_AUTO_FREE char *title = pb_strings_join(&arguments->operands, " and ");
    PB_EACH (path, arguments->build.reports)
        if (pb_blocks_write(*path, title, blocks, result) < 0)
            return pb_error_report();
    return 0;
}

int pb_verb_inspect(pb_arguments *arguments)
{
    const char *list = arguments->build.arch;
    PB_AUTO(pb_arch_list) arch = {0};
    PB_AUTO(pb_contents) image = {.targets = list ? json_pack("[s]", list) : NULL};
    if ((list && pb_arch_list_parse_flag(&arch, list) < 0) ||
        pb_report_check(&arguments->build.reports) < 0 ||
        read_image(arguments, arguments->operands.items[0], &image, NULL) < 0)
        return pb_error_report();
    PB_AUTO_JSON json_t *inspection = pb_inspection_new(&image);
    return show(arguments, inspection, pb_inspection_blocks);
}

int pb_verb_diff(pb_arguments *arguments)
{
    PB_AUTO(pb_contents) before = {.targets = json_array()};
    PB_AUTO(pb_contents) after = {.targets = json_array()};
    if (pb_report_check(&arguments->build.reports) < 0 ||
        read_image(arguments, arguments->operands.items[0], &before, NULL) < 0 ||
        read_image(arguments, arguments->operands.items[1], &after, &before) < 0)
        return pb_error_report();
    PB_AUTO_JSON json_t *difference = pb_difference_new(&before, &after);
    return show(arguments, difference, pb_difference_blocks);
}
