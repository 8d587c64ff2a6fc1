#include "verbs.h"

#include "doctor/doctor.h"

int pb_verb_doctor(pb_arguments *arguments)
{
    PB_AUTO_JSON json_t *checks =
        pb_doctor_examine(arguments->build.cache_dir, arguments->build.data_dir);
    bool runs_steps = true;
    PB_JSON_EACH (check, checks)
        runs_steps &= !pb_equal(pb_json_text(check, "status"), "failed");
    int exit_code = runs_steps ? 0 : PB_EXIT_FAILED;
    PB_AUTO_JSON json_t *result = json_pack("{s:b, s:O}", "ok", runs_steps, "checks", checks);
    if (arguments->json)
        return pb_json_print(result), exit_code;
    PB_JSON_EACH (check, checks) {
        printf("%-7s %-16s %s\n", pb_json_text(check, "status"), pb_json_text(check, "name"),
               pb_json_text(check, "detail"));
        PB_AUTO(pb_strings) lines = pb_split(pb_json_text(check, "cure") ?: "", "\n");
        PB_EACH (line, lines)
            printf("%27s%s\n", "", pb_trim(*line));
    }
    puts(runs_steps ? "\nThis host can build images."
                    : "\nThis host cannot run steps. It can still build a recipe that has only a "
                      "base, files and settings.");
    return exit_code;
}
