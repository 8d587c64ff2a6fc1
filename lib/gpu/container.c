#include "gpu/container.h"

static json_t *as_set(pb_strings *names)
{
    pb_strings_sort(names);
    json_t *set = json_array();
    PB_EACH (name, *names)
        if (name == names->items || !pb_equal(*name, name[-1]))
            json_array_append_new(set, json_string(pb_only(*name, PB_ALNUM "_:+-") ? *name : "?"));
    return set;
}

bool pb_container_is_known(const json_t *file, pb_strings *names)
{
    PB_AUTO_JSON json_t *set = as_set(names);
    PB_JSON_EACH (other, json_object_get(file, "containers"))
        if (json_equal(other, set))
            return true;
    return false;
}

void pb_container_add(json_t *file, pb_strings *names)
{
    if (names->count && !pb_container_is_known(file, names))
        json_array_append_new(pb_json_member(file, "containers", json_array()), as_set(names));
}
