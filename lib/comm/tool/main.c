#include "tool.h"

static const struct {
    const char *name;
    unsigned id;
    tool_verb *run;
    const char *usage, *summary;
} verbs[] = {
    {"check", VERB_CHECK, tool_check, "check [FLAG]...",
     "Measure all pairs of ranks, and name the bad node"},
    {"bench", VERB_BENCH, tool_bench, "bench [COLLECTIVE] [FLAG]...",
     "Time allreduce, allgather, reduce_scatter, broadcast, reduce, alltoall or sendrecv"},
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
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return print_usage(stdout), 0;
    /* UCX would write into our results. */
    setenv("UCX_LOG_FILE", "stderr", false);
    for (size_t i = 0; argc > 1 && i < COUNT(verbs); i++) {
        if (strcmp(argv[1], verbs[i].name) != 0)
            continue;
        tool_options options = {.factor = 2, .slow_below = 0.5};
        int parsed = tool_parse(verbs[i].id, verbs[i].usage, argv + 2, &options);
        return parsed == 1 ? 0 : parsed ?: tool_launch(verbs[i].run, &options);
    }
    if (argc > 1)
        tool_refuse("unknown verb \"%s\"", argv[1]);
    return print_usage(stderr), EXIT_USAGE;
}
