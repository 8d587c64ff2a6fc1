#include "select.h"
#include "tuning.h"

atomic_bool plan_selection_needed = true;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static plan_list registered;
static bool files_are_read;

/* A plan of the same content takes the earlier one's place. */
static primuscomm_status add(primuscomm_plan *plan)
{
    primuscomm_status status = primuscomm_plan_verify(plan, NULL);
    if (status != PRIMUSCOMM_OK)
        return FAIL(status, "the plan %s is refused: %s", plan->facts.name,
                    primuscomm_last_error());
    primuscomm_plan **place = NULL;
    EACH (other, registered)
        place = strcmp((*other)->id, plan->id) == 0 ? other : place;
    if (!place)
        PUSH(registered, plan);
    plan->holders++;
    if (place) {
        primuscomm_plan_free(*place);
        *place = plan;
    }
    plan_selection_needed = true;
    return PRIMUSCOMM_OK;
}

static primuscomm_status add_file(const char *path)
{
    primuscomm_plan *plan;
    primuscomm_status status = primuscomm_plan_load(path, &plan) ?: add(plan);
    primuscomm_plan_free(plan);
    return status ? FAIL(status, "%s: %s", path, primuscomm_last_error()) : status;
}

static primuscomm_status add_path(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, plan_is_json_file, versionsort);
    if (count < 0)
        return comm_setting(SETTING_PLANS) ? add_file(path) : PRIMUSCOMM_OK;
    primuscomm_status status = PRIMUSCOMM_OK;
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s/%s", path, entries[i]->d_name);
        status = status ?: add_file(file);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static primuscomm_status read_files(void)
{
    if (files_are_read)
        return PRIMUSCOMM_OK;
    for (const char *rest = plan_search_path(); *(rest += strspn(rest, ":"));
         rest += strcspn(rest, ":")) {
        char path[PATH_MAX / 2];
        snprintf(path, sizeof path, "%.*s", (int)strcspn(rest, ":"), rest);
        TRY(add_path(path));
    }
    TRY(plan_tuning_load());
    files_are_read = true;
    plan_selection_needed = registered.count || comm_setting(SETTING_LOG);
    return PRIMUSCOMM_OK;
}

static primuscomm_status list_for(int32_t ranks, plan_list *plans)
{
    TRY(read_files());
    EACH (plan, registered)
        if ((*plan)->facts.ranks == ranks)
            PUSH(*plans, *plan);
    return PRIMUSCOMM_OK;
}

primuscomm_status plan_registry_list(int32_t ranks, plan_list *plans)
{
    pthread_mutex_lock(&mutex);
    primuscomm_status status = list_for(ranks, plans);
    pthread_mutex_unlock(&mutex);
    return status;
}

primuscomm_status primuscomm_has_plans(int32_t ranks, int32_t *any)
{
    REQUIRE(any, "the place for the answer is NULL");
    plan_list plans = {0};
    primuscomm_status status = plan_registry_list(ranks, &plans);
    *any = plans.count > 0;
    free(plans.items);
    return status;
}

primuscomm_status primuscomm_register_plan(primuscomm_plan *plan)
{
    REQUIRE(plan, "the plan is NULL");
    pthread_mutex_lock(&mutex);
    primuscomm_status status = add(plan);
    pthread_mutex_unlock(&mutex);
    return status;
}

void primuscomm_unregister_plans(void)
{
    pthread_mutex_lock(&mutex);
    EACH (plan, registered)
        primuscomm_plan_free(*plan);
    registered.count = 0;
    pthread_mutex_unlock(&mutex);
}
