/* `comm plan verify` and `comm plan run`. */
#include "../plan/settings.h"
#include "tool.h"

static void print_findings(FILE *stream, const char *path, const char *findings)
{
    for (size_t length; *findings; findings += length + 1)
        fprintf(stream, "%s: %.*s\n", path, (int)(length = strcspn(findings, "\n")), findings);
}

static int verify_file(const tool_options *options, const char *path)
{
    primuscomm_plan *plan;
    const char *findings = "";
    primuscomm_status status = primuscomm_plan_load(path, &plan);
    if (status == PRIMUSCOMM_BAD_PLAN)
        return printf("%s: malformed: %s\n", path, primuscomm_last_error()), EXIT_FAILURE;
    status = status ?: primuscomm_plan_verify(plan, &findings);
    print_findings(stdout, path, findings);
    int code = status && !*findings ? tool_report(status) : status != PRIMUSCOMM_OK;
    if (status == PRIMUSCOMM_OK)
        printf("%s: ok: %s on %d ranks\n", path, primuscomm_plan_about(plan)->name,
               primuscomm_plan_about(plan)->ranks);
    if (plan && options->svg &&
        (status = primuscomm_plan_draw(plan, options->svg)) != PRIMUSCOMM_OK)
        code = tool_report(status);
    primuscomm_plan_free(plan);
    return code;
}

static int verify_path(const tool_options *options, const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, plan_is_json_file, versionsort), worst = 0;
    if (count < 0)
        return verify_file(options, path);
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s/%s", path, entries[i]->d_name);
        int code = verify_file(options, file);
        worst = MAX(worst, code);
        free(entries[i]);
    }
    free(entries);
    return count ? worst : tool_refuse("%s holds no *.json", path);
}

int tool_plan_verify(const tool_options *options)
{
    if (!*options->operands || (options->svg && options->operands[1]))
        return tool_refuse("plan verify takes files or folders, and with --svg one file");
    int worst = 0;
    for (char **path = options->operands; *path; path++) {
        int code = verify_path(options, *path);
        worst = MAX(worst, code);
    }
    return worst;
}

static primuscomm_plan *chosen;

static int run_chosen(const tool_options *options)
{
    return tool_measure(options, chosen);
}

static int check_and_launch(tool_options options)
{
    const char *path = *options.operands, *findings;
    primuscomm_status status = primuscomm_plan_load(path, &chosen);
    if (status != PRIMUSCOMM_OK)
        return tool_report(FAIL(status, "%s: %s", path, primuscomm_last_error()));
    if (!options.unverified &&
        (status = primuscomm_plan_verify(chosen, &findings)) != PRIMUSCOMM_OK)
        return tool_report(FAIL(status, "%s: %s; --no-verify runs it all the same", path,
                                primuscomm_last_error()));
    const primuscomm_plan_facts *facts = primuscomm_plan_about(chosen);
    if (facts->collective == PRIMUSCOMM_OTHER_COLLECTIVE)
        return tool_refuse(
            "%s is for no collective whose numbers can be checked; run it from C or Python", path);
    if (options.local_ranks && options.local_ranks != facts->ranks)
        return tool_refuse("%s is for %d ranks, not %ld", path, facts->ranks, options.local_ranks);
    if (!tool_has_launcher() && facts->ranks_per_node && facts->ranks_per_node != facts->ranks)
        return tool_refuse("%s is for %d ranks on each node; start it there with srun", path,
                           facts->ranks_per_node);
    if (!tool_has_launcher())
        options.local_ranks = facts->ranks;
    char seed[24];
    snprintf(seed, sizeof seed, "%ld", options.shuffle);
    if (options.shuffle)
        setenv("PRIMUSCOMM_PLAN_SHUFFLE", seed, true);
    return tool_launch(run_chosen, &options);
}

int tool_plan_run(const tool_options *options)
{
    int code =
        *options->operands ? check_and_launch(*options) : tool_refuse("plan run takes a file");
    primuscomm_plan_free(chosen);
    return code;
}
