/* fp32 allreduce by libprimuscomm and by MPI, in turns, in the same processes and arrays. */
#include <primuscomm.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

enum { LARGEST = 64 << 20, ROUNDS = 15, BYTES_PER_ROUND = 64 << 20, MOST_CALLS = 20000 };

static primuscomm_group *group;
static float *from, *to;

static double time_calls(int ours, int count)
{
    size_t calls = BYTES_PER_ROUND / (count * sizeof *to);
    calls = calls > MOST_CALLS ? MOST_CALLS : calls;
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (size_t i = 0; i < calls; i++)
        if (ours ? (int)primuscomm_allreduce(group, from, to, count, PRIMUSCOMM_FLOAT32,
                                             PRIMUSCOMM_SUM, NULL)
                 : MPI_Allreduce(from, to, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD))
            MPI_Abort(MPI_COMM_WORLD, 1);
    double seconds = (MPI_Wtime() - began) / (double)calls;
    if (to[count - 1] != (float)primuscomm_size(group))
        MPI_Abort(MPI_COMM_WORLD, 1);
    to[count - 1] = 0;
    return seconds;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void race(int bytes)
{
    double times[2][ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        for (int ours = 0; ours < 2; ours++)
            times[ours][round] = time_calls(ours, bytes / (int)sizeof *to);
    for (int ours = 0; ours < 2; ours++)
        qsort(times[ours], ROUNDS, sizeof **times, compare);
    double mpi = times[0][ROUNDS / 2], primus = times[1][ROUNDS / 2];
    if (primuscomm_rank(group) == 0)
        printf("  %10d %14.2f %12.2f %6.2fx\n", bytes, primus * 1e6, mpi * 1e6, mpi / primus);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    from = malloc(LARGEST);
    to = calloc(LARGEST, 1);
    if (!from || !to || primuscomm_join(NULL, &group) != PRIMUSCOMM_OK)
        return fprintf(stderr, "%s\n", primuscomm_last_error()), 1;
    for (size_t i = 0; i < LARGEST / sizeof *from; i++)
        from[i] = 1;
    if (primuscomm_rank(group) == 0)
        printf("fp32 allreduce on %d ranks\n  %10s %14s %12s\n", primuscomm_size(group), "bytes",
               "primuscomm, us", "MPI, us");
    race(8);
    race(4096);
    for (int bytes = 64 << 10; bytes <= LARGEST; bytes *= 4)
        race(bytes);
    primuscomm_leave(group);
    return MPI_Finalize();
}
