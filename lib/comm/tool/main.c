#include "tool.h"

static const struct {
    const char *name;
    unsigned id;
    tool_verb *run;
    const char *usage, *summary;
} verbs[] = {
    {"check", VERB_CHECK, tool_check, "check [FLAG]...",
     "Measure each rail and each GPU, and name the bad node"},
    {"bench", VERB_BENCH, tool_bench, "bench [COLLECTIVE] [FLAG]...",
     "Time allreduce, allgather, reduce_scatter, broadcast, reduce, alltoall or sendrecv"},
    {"plan verify", VERB_VERIFY, tool_plan_verify, "plan verify FILE... [FLAG]...",
     "Verify that an execution plan has no deadlock, race or wrong result"},
    {"plan run", VERB_RUN, tool_plan_run, "plan run FILE [FLAG]...",
     "Run a plan, check its numbers and time it"},
};

static void print_usage(FILE *stream)
{
    fputs("usage: primusbuild comm VERB [FLAG]...\n\nStart one copy for each rank with srun, "
          "torchrun --no-python or mpirun, or pass -n.\n\n",
          stream);
    for (size_t i = 0; i < COUNT(verbs); i++)
        fprintf(stream, "  %-11s %s\n", verbs[i].name, verbs[i].summary);
}

int main(int argc, char **argv)
{
    int words = argc > 2 && strcmp(argv[1], "plan") == 0 ? 2 : 1;
    if (argc > 1 && (strcmp(argv[words], "--help") == 0 || strcmp(argv[words], "-h") == 0))
        return print_usage(stdout), 0;
    char name[64] = "";
    if (argc > 1)
        snprintf(name, sizeof name, "%s%s", words == 2 ? "plan " : "", argv[words]);
    /* UCX would write into our results. */
    setenv("UCX_LOG_FILE", "stderr", false);
    for (size_t i = 0; i < COUNT(verbs); i++) {
        if (strcmp(name, verbs[i].name) != 0)
            continue;
        tool_options options = {argv + words + 1, .factor = 2, .slow_below = 0.5};
        int parsed = tool_parse(verbs[i].id, verbs[i].usage, options.operands, &options);
        if (parsed)
            return parsed == 1 ? 0 : parsed;
        return words == 2 ? verbs[i].run(&options) : tool_launch(verbs[i].run, &options);
    }
    if (argc > 1)
        tool_refuse("unknown verb \"%s\"", name);
    return print_usage(stderr), EXIT_USAGE;
}
