/* The public calls that load, describe and free an execution plan. */
#include "plan.h"

#include <fcntl.h>
#include <stdio.h>

enum { READ_LIMIT = (64 << 20) + 1 };

primuscomm_status primuscomm_plan_load(const char *path, primuscomm_plan **plan)
{
    REQUIRE(path && plan, "the path or the place for the plan is NULL");
    *plan = NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *text = NULL;
    ALLOCATE(text, READ_LIMIT);
    size_t bytes = 0;
    ssize_t more = -1;
    while (fd >= 0 && (more = read(fd, text + bytes, READ_LIMIT - bytes)) > 0)
        bytes += more;
    REQUIRE(more == 0, "cannot read %s: %m", path);
    return primuscomm_plan_parse(text, bytes, plan);
}

void primuscomm_plan_free(primuscomm_plan *plan)
{
    if (!plan || --plan->holders)
        return;
    for (int32_t rank = 0; rank < plan->facts.ranks; rank++) {
        EACH (block, plan->ranks[rank].blocks)
            free(block->items);
        free(plan->ranks[rank].blocks.items);
        free(plan->ranks[rank].counters.items);
    }
    EACH (tag, plan->tags)
        free(tag->name);
    void *owned[] = {(char *)plan->facts.name, plan->ranks,    plan->places.items,
                     plan->tags.items,         plan->findings, plan};
    for (size_t i = 0; i < COUNT(owned); i++)
        free(owned[i]);
}

const primuscomm_plan_facts *primuscomm_plan_about(const primuscomm_plan *plan)
{
    return &plan->facts;
}

uint64_t primuscomm_plan_runs(const primuscomm_plan *plan)
{
    return plan->runs;
}

const char *primuscomm_plan_tag(const primuscomm_plan *plan, size_t index, uint64_t *value)
{
    if (index >= plan->tags.count)
        return NULL;
    *value = plan->tags.items[index].value;
    return plan->tags.items[index].name;
}

primuscomm_status primuscomm_plan_set_tag(primuscomm_plan *plan, const char *name, uint64_t value)
{
    REQUIRE(plan && name, "the plan or the tag is NULL");
    EACH (tag, plan->tags)
        if (strcmp(tag->name, name) == 0)
            return tag->value = value, PRIMUSCOMM_OK;
    AUTO_FREE char *copy = NULL;
    ALLOCATE(copy, strlen(name) + 1);
    PUSH(plan->tags, (plan_tag){memcpy(copy, name, strlen(name) + 1), value});
    copy = NULL;
    return PRIMUSCOMM_OK;
}

int64_t plan_inner_offset(const primuscomm_plan *plan, int32_t rank, plan_area area)
{
    const primuscomm_plan_facts *facts = &plan->facts;
    if (facts->in_place && area == AREA_INPUT && facts->collective == PRIMUSCOMM_ALLGATHER)
        return (int64_t)rank * facts->input_chunks;
    if (facts->in_place && area == AREA_OUTPUT && facts->collective == PRIMUSCOMM_REDUCE_SCATTER)
        return (int64_t)rank * facts->output_chunks;
    return 0;
}

void plan_name_op(const primuscomm_plan *plan, int32_t rank, int32_t block, int32_t origin,
                  char *text, size_t capacity)
{
    const plan_instruction *one = &plan->ranks[rank].blocks.items[block].items[origin];
    char inner[16] = "";
    if (one->inner_op >= 0)
        snprintf(inner, sizeof inner, ".%d", one->inner_op);
    snprintf(text, capacity, "rank %d block %d op %d%s (%s)", rank, block, one->op, inner,
             one->name);
}
