/* `comm bench --tune` times each candidate in turn, and forces it with a selector. */
#include "../plan/settings.h"
#include "trial.h"

#include <inttypes.h>

enum { MOST_PLANS = 256, ROUNDS = 3 };

typedef struct {
    primuscomm_plan *plans[MOST_PLANS];
    int32_t count, choice;
} candidates;

static int32_t choose(const primuscomm_group *group, const primuscomm_request *request,
                      primuscomm_plan *const *plans, int32_t count, void *context)
{
    candidates *self = context;
    self->count = MIN(count, MOST_PLANS);
    memcpy(self->plans, plans, self->count * sizeof *plans);
    return self->choice;
}

static const char *key_of(const trial *self, bool in_place, char *key)
{
    bool on_gpu = strcmp(primuscomm_device_name(self->queue.device), "CPU") != 0;
    return plan_tuning_key(trial_names[self->collective], self->group, in_place, on_gpu, key);
}

static const char *name_of(const candidates *self, int32_t choice)
{
    return choice < 0 ? "built-in" : primuscomm_plan_about(self->plans[choice])->name;
}

static primuscomm_status time_candidates(const trial *one, candidates *self, long iterations,
                                         double *best)
{
    for (int round = 0; round < ROUNDS; round++)
        for (self->choice = PRIMUSCOMM_BUILT_IN; self->choice < self->count; self->choice++) {
            uint64_t wrong = 0;
            double seconds, *least = &best[self->choice + 1];
            if (round == 0)
                TRY(trial_verify(one, &wrong));
            if (wrong)
                return FAIL(PRIMUSCOMM_BAD_PLAN, "%s gives %" PRIu64 " wrong values",
                            name_of(self, self->choice), wrong);
            TRY(trial_time(one, iterations, &seconds));
            *least = round ? MIN(*least, seconds) : seconds;
        }
    return PRIMUSCOMM_OK;
}

primuscomm_status trial_tune(const trial *self, long iterations, FILE *rows)
{
    candidates found = {.choice = PRIMUSCOMM_BUILT_IN};
    double best[MOST_PLANS + 1] = {0};
    primuscomm_set_selector(choose, &found);
    primuscomm_status status = trial_call(self)
                                   ?: found.count ? time_candidates(self, &found, iterations, best)
                                                  : PRIMUSCOMM_OK;
    primuscomm_set_selector(NULL, NULL);
    if (status != PRIMUSCOMM_OK || !found.count)
        return status;
    int32_t winner = PRIMUSCOMM_BUILT_IN;
    for (int32_t choice = 0; choice < found.count; choice++)
        winner = best[choice + 1] < best[winner + 1] ? choice : winner;
    fprintf(rows, "%s\t%zu\t%s\t#", key_of(self, self->in_place, (char[64]){0}),
            trial_input_bytes(self),
            winner < 0 ? "built-in" : primuscomm_plan_about(found.plans[winner])->id);
    for (int32_t choice = PRIMUSCOMM_BUILT_IN; choice < found.count && choice < 8; choice++)
        fprintf(rows, " %.40s %.2f us;", name_of(&found, choice), best[choice + 1] * 1e6);
    fputc('\n', rows);
    return PRIMUSCOMM_OK;
}

static void copy_other_rows(const trial *self, const char *path, FILE *to)
{
    FILE *from = fopen(path, "re");
    if (!from) {
        fputs(TUNING_HEADING
              "\n# collective, ranks, ranks per node, place, device, input bytes, choice\n",
              to);
        return;
    }
    char keys[2][64];
    key_of(self, false, keys[0]);
    key_of(self, true, keys[1]);
    for (char line[1024]; fgets(line, sizeof line, from);)
        if (strncmp(line, keys[0], strlen(keys[0])) != 0 &&
            strncmp(line, keys[1], strlen(keys[1])) != 0)
            fprintf(to, "%.*s\n", (int)strcspn(line, "\r\n"), line);
    fclose(from);
}

primuscomm_status trial_save_tuning(const trial *self, const char *rows)
{
    REQUIRE(*rows, "no plan in %s fits a %s on %d ranks, so there is nothing to tune",
            plan_search_path(), trial_names[self->collective], primuscomm_size(self->group));
    const char *path = plan_tuning_path((char[PATH_MAX]){0});
    char draft[PATH_MAX + 16];
    snprintf(draft, sizeof draft, "%s.%d", path, getpid());
    fputs(rows, stdout);
    FILE *file = fopen(draft, "we");
    if (file) {
        copy_other_rows(self, path, file);
        fputs(rows, file);
    }
    if (!file || fclose(file) != 0 || rename(draft, path) < 0)
        return FAIL(PRIMUSCOMM_SYSTEM_ERROR,
                    "cannot write %s: %m; name another file in PRIMUSCOMM_TUNING", path);
    fprintf(stderr, "comm: wrote %s\n", path);
    return PRIMUSCOMM_OK;
}
