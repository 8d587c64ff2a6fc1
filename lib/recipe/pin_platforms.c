#include "recipe/pin_platforms.h"

#include "recipe/pins.h"

#define USERS "platforms"
#define UNNAMED (&pb_platforms[PB_AMD64])

static bool is_used_by(const json_t *pin, const pb_platform *platform)
{
    PB_AUTO(pb_strings) users = pb_json_to_strings(json_object_get(pin, USERS));
    return users.count ? pb_strings_has(&users, platform->name) : platform == UNNAMED;
}

json_t *pb_pins_of_platform(json_t *file, const pb_platform *platform)
{
    json_t *result = json_object(), *pins;
    const char *owner;
    json_object_foreach (file, owner, pins)
        PB_JSON_EACH (pin, pins) {
            if (platform && !is_used_by(pin, platform))
                continue;
            json_t *plain = json_copy(pin);
            json_object_del(plain, USERS);
            json_array_append_new(pb_json_member(result, owner, json_array()), plain);
        }
    return result;
}

static void add_use(json_t *file, const char *owner, json_t *pin, const pb_platform *platform)
{
    json_t *known = pb_pins_match(file, owner, json_object_get(pin, "for"));
    bool has_unnamed_user = known && !json_object_get(known, USERS);
    if (!known)
        json_array_append_new(pb_json_member(file, owner, json_array()), known = json_copy(pin));
    if (platform == UNNAMED)
        return;
    json_t *users = pb_json_member(known, USERS, json_array());
    if (has_unnamed_user)
        json_array_append_new(users, json_string(UNNAMED->name));
    json_array_append_new(users, json_string(platform->name));
}

/* The platforms come in the table's order, so the result does not depend on which was built last.
 */
json_t *pb_pins_with_platform(json_t *file, const pb_platform *platform, json_t *pins)
{
    json_t *result = json_object(), *list;
    for (const pb_platform *each = pb_platforms; each < pb_platforms + PB_PLATFORM_COUNT; each++) {
        PB_AUTO_JSON json_t *used =
            each == platform ? json_incref(pins) : pb_pins_of_platform(file, each);
        const char *owner;
        json_object_foreach (used, owner, list)
            PB_JSON_EACH (pin, list)
                add_use(result, owner,
                        pb_pins_match(pins, owner, json_object_get(pin, "for")) ?: pin, each);
    }
    return result;
}
