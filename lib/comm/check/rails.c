/* Lines the hosts' devices up into rails. The list that most hosts have gives the rails their
 * names. */
#include "check.h"

static const check_member *choose_model(const check_run *run, const char **counts,
                                        char (*texts)[12])
{
    size_t voters = 0, votes;
    for (int32_t host = 0; host < run->hosts; host++) {
        snprintf(texts[host], sizeof *texts, "%d", run->members[run->leaders[host]].device_count);
        if (run->members[run->leaders[host]].device_count)
            counts[voters++] = texts[host];
    }
    if (!voters)
        return run->members;
    const char *count = counts[check_most_common(counts, voters, true, &votes)];
    return &run->members[run->leaders[(count - *texts) / sizeof *texts]];
}

static int8_t find_device(const check_member *member, const char *name)
{
    int8_t index = (int8_t)(member->device_count - 1);
    while (index >= 0 && strcmp(member->devices[index], name) != 0)
        index--;
    return index;
}

/* If a host has as many devices as there are rails, they match by position, as in NCCL. Otherwise
 * they match by name, which shows the missing one. */
static void place_devices(check_run *run, int32_t rank)
{
    const check_member *member = &run->members[rank];
    bool by_order = member->device_count == run->rail_count;
    bool placed[MAX_RAILS] = {false};
    for (int32_t rail = 0; rail < run->rail_count; rail++) {
        int8_t index = by_order ? (int8_t)rail : find_device(member, run->rails[rail].name);
        if ((run->rails[rail].devices[rank] = index) >= 0)
            placed[index] = true;
        else if (member->device_count)
            check_add_suspect(
                run, "rail", rank, -1, run->rails[rail].name,
                "the other hosts have this device; here it is down, missing or not selected");
    }
    for (int32_t index = 0; index < member->device_count; index++)
        if (!placed[index])
            check_add_suspect(run, "rail", rank, -1, member->devices[index],
                              "the job would use this device, and most hosts have none like it");
    if (!member->device_count)
        check_add_suspect(run, "rail", rank, -1, "", "%s", member->device_note);
}

primuscomm_status check_match_rails(check_run *run)
{
    AUTO_FREE const char **counts = NULL;
    AUTO_FREE char(*texts)[12] = NULL;
    ALLOCATE(counts, run->hosts);
    ALLOCATE(texts, run->hosts);
    const check_member *model = choose_model(run, counts, texts);
    run->rail_count = run->hosts > 1 ? model->device_count : 0;
    for (int32_t index = 0; index <= run->rail_count; index++) {
        check_rail *rail = &run->rails[index];
        bool shared = index == run->rail_count;
        ALLOCATE(rail->devices, run->ranks);
        ALLOCATE(rail->ends, run->ranks);
        memset(rail->devices, shared ? 0 : -1, run->ranks);
        snprintf(rail->name, sizeof rail->name, "%s", shared ? "shm" : model->devices[index]);
    }
    if (run->hosts > 1 && !run->rail_count)
        check_add_suspect(run, "rail", -1, -1, "", "on every host, %s", model->device_note);
    for (int32_t host = 0; run->rail_count && host < run->hosts; host++)
        if (!run->lost[run->leaders[host]])
            place_devices(run, run->leaders[host]);
    return PRIMUSCOMM_OK;
}
