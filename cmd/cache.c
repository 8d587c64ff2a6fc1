#include "verbs.h"

#include "core/progress.h"
#include "sandbox/ids.h"
#include "store/gc.h"

int pb_verb_cache_du(pb_arguments *arguments)
{
    PB_AUTO(pb_store) store = {0};
    if (pb_store_open(&store, arguments->build.cache_dir, pb_ids_mode()) < 0)
        return pb_error_report();
    PB_AUTO_JSON json_t *usage = pb_store_usage(&store);
    if (arguments->json)
        return pb_json_print(usage), 0;
    const char *part;
    json_t *figures;
    json_object_foreach (usage, part, figures)
        printf("%-8s %10s in %lld\n", part,
               pb_human_size(json_integer_value(json_object_get(figures, "bytes"))).text,
               json_integer_value(json_object_get(figures, "entries")));
    return 0;
}

int pb_verb_cache_gc(pb_arguments *arguments)
{
    pb_gc collection = {arguments->max_size, arguments->max_age, arguments->node.dry_run};
    if (collection.most_bytes < 0 && collection.most_seconds < 0)
        return (void)pb_fail_usage(
                   "cache gc needs --max-size, as in 200G, or --max-age, as in 30d"),
               pb_error_report();
    PB_AUTO(pb_store) store = {0};
    if (pb_store_open(&store, arguments->build.cache_dir, pb_ids_mode()) < 0 ||
        pb_store_gc(&store, &collection) < 0)
        return pb_error_report();
    PB_AUTO_JSON json_t *result =
        json_pack("{s:I, s:I, s:I}", "removed", (json_int_t)collection.removed, "freed",
                  (json_int_t)collection.freed, "left", (json_int_t)collection.left);
    if (arguments->json)
        pb_json_print(result);
    else
        printf("%s %zu entries of %s, which leaves %s\n",
               collection.dry ? "would remove" : "removed", collection.removed,
               pb_human_size(collection.freed).text, pb_human_size(collection.left).text);
    if (collection.most_bytes >= 0 && collection.left > collection.most_bytes)
        pb_say(
            "cache: warning: it is still above the limit, since running builds may need the rest");
    return 0;
}
