#include "recipe/pins.h"

#include "core/progress.h"

#include <ctype.h>

json_t *pb_pins_match(const json_t *pins, const char *owner, const json_t *request)
{
    PB_JSON_EACH (pin, json_object_get(pins, owner))
        if (json_equal(json_object_get(pin, "for"), request))
            return pin;
    return NULL;
}

json_t *pb_pins_closest(const json_t *pins, const json_t *request)
{
    json_t *best = NULL, *value;
    int best_score = 0;
    PB_JSON_EACH (pin, pins) {
        const json_t *other = json_object_get(pin, "for");
        if (!json_equal(json_object_get(other, "kind"), json_object_get(request, "kind")))
            continue;
        const char *key;
        int score = 0;
        json_object_foreach ((json_t *)request, key, value)
            score += json_equal(json_object_get(other, key), value);
        if (score > best_score) {
            best = pin;
            best_score = score;
        }
    }
    return best;
}

static int folded(char c)
{
    return c == '_' || c == '.' ? '-' : tolower((unsigned char)c);
}

static bool is_same_name(const char *a, const char *b)
{
    while (*a && folded(*a) == folded(*b))
        a++, b++;
    return !*a && !*b;
}

json_t *pb_pin_find_package(const json_t *pin, const char *name)
{
    PB_JSON_EACH (package, json_object_get(pin, "packages"))
        if (is_same_name(pb_json_text(package, "name") ?: "", name))
            return package;
    return NULL;
}

static const char *content_of(const json_t *pin)
{
    const char *digest = pb_json_text(pin, "digest");
    return pb_json_text(pin, "commit")
               ?: pb_json_text(pin, "sha256") ?: pb_after(digest ?: "", "sha256:") ?: "";
}

static void print_package_changes(const char *step, const json_t *before, const json_t *now)
{
    PB_JSON_EACH (package, json_object_get(now, "packages")) {
        const char *name = pb_json_text(package, "name") ?: "",
                   *version = pb_json_text(package, "version") ?: "";
        const json_t *old = pb_pin_find_package(before, name);
        const char *old_version = pb_json_text(old, "version") ?: "";
        if (!old)
            pb_say("lock: %s: %s %s is new", step, name, version);
        else if (!pb_equal(old_version, version))
            pb_say("lock: %s: %s %s -> %s", step, name, old_version, version);
        else if (!pb_equal(content_of(old), content_of(package)))
            pb_say("lock: %s: %s %s: %.12s -> %.12s", step, name, version, content_of(old),
                   content_of(package));
    }
    PB_JSON_EACH (old, json_object_get(before, "packages")) {
        const char *name = pb_json_text(old, "name") ?: "";
        if (!pb_pin_find_package(now, name))
            pb_say("lock: %s: %s %s is gone", step, name, pb_json_text(old, "version") ?: "");
    }
}

static bool contains(const json_t *pins, const json_t *pin)
{
    PB_JSON_EACH (other, pins)
        if (json_equal(other, pin))
            return true;
    return false;
}

void pb_pins_print_changes(const json_t *before, json_t *now)
{
    const char *owner;
    json_t *pins;
    json_object_foreach (now, owner, pins) {
        PB_AUTO_JSON json_t *replaced = json_array();
        PB_JSON_EACH (old, json_object_get(before, owner))
            if (!contains(pins, old))
                json_array_append(replaced, old);
        PB_JSON_EACH (pin, pins) {
            const json_t *request = json_object_get(pin, "for");
            const json_t *old = pb_pins_closest(replaced, request);
            if (!old || contains(json_object_get(before, owner), pin))
                continue;
            const char *kind = pb_json_text(request, "kind") ?: "";
            print_package_changes(strchr(kind, ':') ? kind : owner, old, pin);
            if (!pb_equal(content_of(old), content_of(pin)))
                pb_say("lock: %s: %s %.12s -> %.12s", owner,
                       pb_json_text(request, kind) ?: pb_json_text(request, "base") ?: kind,
                       content_of(old), content_of(pin));
        }
    }
}
