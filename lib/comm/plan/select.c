#include "select.h"

#include "../group/keyed_hash.h"
#include "../src/device.h"
#include "../src/reduce.h"
#include "tuning.h"

#include <stdarg.h>

enum { REMEMBERED_CHOICES = 1024 };

static primuscomm_selector *user_selector;
static void *user_context;

void primuscomm_set_selector(primuscomm_selector *selector, void *context)
{
    user_selector = selector;
    user_context = context;
}

typedef struct {
    const primuscomm_group *group;
    const primuscomm_request *request;
    plan_list plans;
    bool explains;
    char reasons[4 * ERROR_CAPACITY];
} choice;

__attribute__((format(printf, 2, 3))) static void explain(choice *self, const char *format, ...)
{
    if (!self->explains)
        return;
    va_list arguments;
    va_start(arguments, format);
    size_t length = strlen(self->reasons);
    vsnprintf(self->reasons + length, sizeof self->reasons - length, format, arguments);
    va_end(arguments);
}

static void keep_those_that_fit(choice *self)
{
    size_t kept = 0;
    EACH (plan, self->plans) {
        char text[ERROR_CAPACITY / 4];
        const char *mismatch = plan_mismatch(self->group, *plan, self->request, text, sizeof text);
        if (!mismatch)
            self->plans.items[kept++] = *plan;
        else if ((*plan)->facts.collective == self->request->collective)
            explain(self, "; not %s, since %s", (*plan)->facts.name, mismatch);
    }
    self->plans.count = kept;
}

static int32_t ask_the_table(const choice *self)
{
    const primuscomm_request *request = self->request;
    bool on_gpu = comm_gpu_of(request->queue);
    const char *key =
        plan_tuning_key(plan_collective_names[request->collective], self->group,
                        plan_is_in_place(self->group, request), on_gpu, (char[64]){0});
    const char *id = plan_tuning_choice(key, request->input_bytes);
    EACH (plan, self->plans)
        if (id && strcasecmp(id, (*plan)->id) == 0)
            return (int32_t)(plan - self->plans.items);
    /* If the table's choice does not fit this call, the built-in algorithm runs, not a slower
     * plan. */
    return id ? PRIMUSCOMM_BUILT_IN : PRIMUSCOMM_NO_OPINION;
}

static int32_t first_that_is_no_default(const choice *self)
{
    EACH (plan, self->plans) {
        bool is_default = false;
        EACH (tag, (*plan)->tags)
            is_default |= strcmp(tag->name, "default") == 0;
        if (!is_default)
            return (int32_t)(plan - self->plans.items);
    }
    return 0;
}

static int32_t decide(choice *self, const char **why)
{
    int32_t count = (int32_t)self->plans.count, index = PRIMUSCOMM_NO_OPINION;
    if (!count)
        return *why = "no plan fits", PRIMUSCOMM_BUILT_IN;
    if (user_selector)
        index = user_selector(self->group, self->request, self->plans.items, count, user_context);
    if (index != PRIMUSCOMM_NO_OPINION)
        return *why = "the selector says so", index;
    if ((index = ask_the_table(self)) != PRIMUSCOMM_NO_OPINION)
        return *why = "the tuning table says so", index;
    return *why = "it is the first that fits", first_that_is_no_default(self);
}

static bool is_new(const char *line)
{
    static _Atomic uint64_t seen[REMEMBERED_CHOICES];
    uint64_t hash = comm_keyed_hash((comm_key){{0}}, line, strlen(line));
    return atomic_exchange(&seen[hash % REMEMBERED_CHOICES], hash) != hash;
}

static primuscomm_status choose(choice *self, primuscomm_plan **plan)
{
    const char *level = comm_setting(SETTING_LOG) ?: "", *why;
    bool all = strcasecmp(level, "debug") == 0;
    self->explains = all || (strcasecmp(level, "info") == 0 && self->group->rank == 0);
    TRY(plan_registry_list(self->group->size, &self->plans));
    keep_those_that_fit(self);
    int32_t index = decide(self, &why);
    REQUIRE(index >= PRIMUSCOMM_BUILT_IN && index < (int32_t)self->plans.count,
            "the selector has failed, or chosen none of its %zu plans", self->plans.count);
    *plan = index < 0 ? NULL : self->plans.items[index];
    if (!self->explains)
        return PRIMUSCOMM_OK;
    char line[sizeof self->reasons + ERROR_CAPACITY];
    snprintf(line, sizeof line, "primuscomm: rank %d: %s of %zu bytes takes %s%s: %s%s\n",
             self->group->rank, plan_collective_names[self->request->collective],
             self->request->input_bytes, *plan ? "the plan " : "the built-in algorithm",
             *plan ? (*plan)->facts.name : "", why, self->reasons);
    if (all || is_new(line))
        fputs(line, stderr);
    return PRIMUSCOMM_OK;
}

primuscomm_status primuscomm_select(primuscomm_group *group, const primuscomm_request *request,
                                    primuscomm_plan **plan)
{
    REQUIRE(group && request && plan && (unsigned)request->collective < PRIMUSCOMM_OTHER_COLLECTIVE,
            "the group, the request or its collective is missing");
    TRY(comm_check_reduction(request->type, request->op));
    choice self;
    self.group = group;
    self.request = request;
    self.plans = (plan_list){0};
    *self.reasons = '\0';
    primuscomm_status status = choose(&self, plan);
    free(self.plans.items);
    return status;
}
