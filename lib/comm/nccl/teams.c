/*
 * The host functions of NCCL's device API, which return no status. Without a real library no ranks
 * share memory in NCCL's sense, so each rank is alone in its local team.
 */
#include "shim.h"

typedef struct {
    int size, rank, stride;
} team;

static void *real_function(const char *name)
{
    return shim_forwards() ? shim_real(name) : NULL;
}

static team team_of(const char *name, void *handle, int mode, bool is_everyone)
{
    team (*real)(void *, int) = real_function(name);
    const shim_comm *comm = real ? NULL : shim_comm_find(handle);
    return real                  ? real(handle, mode)
           : comm && is_everyone ? (team){comm->size, comm->rank, 1}
                                 : (team){comm != NULL, 0, 1};
}

#define TEAM(name, is_everyone)                                                                    \
    EXPORTED team name(void *handle, int mode)                                                     \
    {                                                                                              \
        return team_of(#name, handle, mode, is_everyone);                                          \
    }

TEAM(ncclTeamWorld, true)
TEAM(ncclTeamRail, true)
TEAM(ncclTeamLsa, false)
TEAM(ncclTeamCft, false)
TEAM(ncclTeamCftMultimem, false)

static int rank_in(const char *name, void *handle, team from, int rank, team to)
{
    int (*real)(void *, team, int) = real_function(name);
    return real ? real(handle, from, rank) : to.rank + (rank - from.rank) * from.stride;
}

EXPORTED int ncclTeamRankToWorld(void *handle, team from, int rank)
{
    return rank_in(__func__, handle, from, rank, ncclTeamWorld(handle, 0));
}

EXPORTED int ncclTeamRankToLsa(void *handle, team from, int rank)
{
    return rank_in(__func__, handle, from, rank, ncclTeamLsa(handle, 0));
}

EXPORTED int ncclLLA2ACalcSlots(int elements, int element_size)
{
    int (*real)(int, int) = shim_real(__func__);
    return real ? real(elements, element_size) : 0;
}
