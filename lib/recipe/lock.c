#include "recipe/lock.h"

#include "core/file.h"
#include "core/progress.h"
#include "core/user_files.h"
#include "recipe/pin_platforms.h"
#include "recipe/pins.h"

enum { LOCK_FORMAT = 1 };

struct pb_lock {
    const pb_recipe *recipe;
    const pb_lock_policy *policy;
    json_t *file, *any; /* owner -> array of pins: as they are written, and without platforms */
    json_t *stored, *current; /* the same, of this platform */
    json_t *parents;          /* array of the same */
};

static int read_pins(const char *path, json_t **pins)
{
    if (!pb_file_exists(path)) {
        *pins = json_object();
        return 0;
    }
    PB_AUTO_JSON json_t *file = pb_json_read(path);
    json_int_t format = json_integer_value(json_object_get(file, "lock"));
    if (format > LOCK_FORMAT)
        return pb_fail_usage("%s has lock format %lld, which needs a newer primusbuild", path,
                             format);
    *pins = json_incref(json_object_get(file, "pins"));
    if (format == LOCK_FORMAT && json_is_object(*pins))
        return 0;
    if (file)
        (void)pb_fail_usage("%s is not a primusbuild lock file", path);
    else
        (void)pb_fail_usage("%s", pb_error_message());
    return pb_hint("restore it from version control, or remove it to pin everything afresh");
}

static int read_own_pins(pb_lock *lock)
{
    json_decref(PB_STEAL(lock->file));
    PB_TRY(read_pins(lock->recipe->lock_path, &lock->file));
    json_decref(lock->any);
    json_decref(lock->stored);
    lock->any = pb_pins_of_platform(lock->file, NULL);
    lock->stored = pb_pins_of_platform(lock->file, lock->recipe->platform);
    return 0;
}

int pb_lock_open(const pb_recipe *recipe, const pb_lock_policy *policy, pb_lock **result)
{
    PB_OWNED(pb_lock) *lock = pb_alloc(sizeof *lock);
    *lock = (pb_lock){recipe, policy, .current = json_object(), .parents = json_array()};
    PB_TRY(read_own_pins(lock));
    PB_EACH (path, recipe->parent_locks) {
        PB_AUTO_JSON json_t *pins = NULL;
        if (pb_equal(*path, recipe->lock_path))
            continue;
        PB_TRY(read_pins(*path, &pins));
        json_array_append_new(lock->parents, pb_pins_of_platform(pins, NULL));
    }
    *result = PB_STEAL(lock);
    return 0;
}

void pb_lock_free(pb_lock *lock)
{
    json_decref(lock->file);
    json_decref(lock->any);
    json_decref(lock->stored);
    json_decref(lock->current);
    json_decref(lock->parents);
    free(lock);
}

static const char *flag_for(const pb_recipe *recipe)
{
    return recipe->is_dockerfile ? "-f" : "--recipe";
}

static char *platform_flag(const pb_recipe *recipe)
{
    return recipe->platform == PB_HOST_PLATFORM
               ? pb_copy("")
               : pb_format(" --platform %s", recipe->platform->name);
}

static bool updating(const pb_lock *lock, const char *owner)
{
    return lock->policy->update_all || pb_strings_has(&lock->policy->update, owner);
}

static bool is_owner(const pb_recipe *recipe, const char *name)
{
    PB_EACH (component, recipe->components)
        if (pb_equal((*component)->name.text, name))
            return true;
    return (recipe->dockerfile && pb_equal(name, PB_DOWNLOADS)) || pb_equal(name, "base") ||
           pb_equal(name, "packages") || pb_equal(name, "build_packages");
}

json_t *pb_lock_packages_to_update(const pb_lock *lock, const json_t *pin)
{
    json_t *packages = json_array();
    PB_EACH (name, lock->policy->update)
        if (!is_owner(lock->recipe, *name))
            json_array_append(packages, pb_pin_find_package(pin, *name));
    return packages;
}

/* A Debian base is updated only as a whole. */
static bool is_being_updated(const pb_lock *lock, const char *owner, const json_t *pin)
{
    PB_AUTO_JSON json_t *packages = pb_lock_packages_to_update(lock, pin);
    return json_array_size(packages) && !pb_equal(owner, "base");
}

static int check_update(const pb_lock *lock, const char *name)
{
    PB_AUTO_JSON json_t *files = json_copy(lock->parents);
    json_array_append(files, lock->any);
    pb_suggestion suggestion = {.word = name};
    PB_EACH (component, lock->recipe->components)
        pb_suggestion_offer(&suggestion, (*component)->name.text);
    bool in_base = false;
    const char *owner;
    json_t *pins;
    PB_JSON_EACH (file, files)
        json_object_foreach (file, owner, pins)
            PB_JSON_EACH (pin, pins) {
                if (pb_pin_find_package(pin, name) && !pb_equal(owner, "base"))
                    return 0;
                in_base |= pb_pin_find_package(pin, name) != NULL;
                PB_JSON_EACH (package, json_object_get(pin, "packages"))
                    pb_suggestion_offer(&suggestion, pb_json_text(package, "name") ?: "");
            }
    if (in_base)
        return pb_fail_usage("%s comes with the base, whose packages move together", name),
               pb_lock_hint_update(lock, "base");
    (void)pb_fail_usage("unknown component or pinned package \"%s\"%s%s%s", name,
                        suggestion.best ? "; did you mean " : "", suggestion.best ?: "",
                        suggestion.best ? "?" : "");
    return pb_hint("--update takes a package, a component, base, packages or build_packages");
}

int pb_lock_check_updates(const pb_lock *lock)
{
    PB_EACH (name, lock->policy->update)
        if (!is_owner(lock->recipe, *name))
            PB_TRY(check_update(lock, *name));
    return 0;
}

static const json_t *keep(pb_lock *lock, const char *owner, json_t *pin)
{
    if (lock->policy->platform_pins)
        json_array_append(pb_json_member(lock->policy->platform_pins, owner, json_array()), pin);
    json_array_append_new(pb_json_member(lock->current, owner, json_array()), pin);
    return pin;
}

/* An inherited pin is copied, so that this lock file is self-contained. It is flagged, so that it
 * keeps following the parent's pin. */
static json_t *inherit(const pb_lock *lock, const char *owner, const json_t *request)
{
    PB_JSON_EACH (parent, lock->parents) {
        json_t *pin = json_deep_copy(pb_pins_match(parent, owner, request));
        if (pin) {
            json_object_set_new(pin, "inherited", json_true());
            return pin;
        }
    }
    return NULL;
}

int pb_lock_find(pb_lock *lock, const char *owner, const json_t *request, const json_t **result)
{
    if ((*result = pb_pins_match(lock->current, owner, request)))
        return 0;
    json_t *shared = pb_pins_match(lock->policy->variant_pins, owner, request)
                         ?: pb_pins_match(lock->policy->platform_pins, owner, request);
    if (shared)
        *result = keep(lock, owner, json_incref(shared));
    if (shared || updating(lock, owner))
        return 0;
    json_t *own = pb_pins_match(lock->any, owner, request), *pin = NULL;
    if (!own || (json_object_get(own, "inherited") && !lock->policy->frozen))
        pin = inherit(lock, owner, request);
    pin = pin ?: json_incref(own);
    if (is_being_updated(lock, owner, pin))
        json_decref(PB_STEAL(pin));
    if (pin)
        *result = keep(lock, owner, pin);
    if (pin || !lock->policy->frozen)
        return 0;
    const char *path = lock->recipe->lock_path;
    if (!pb_file_exists(path))
        (void)pb_fail("--locked was given, but there is no lock file %s", path);
    else
        (void)pb_fail("--locked was given, but %s has no pin for %s as the %s now has it", path,
                      owner, lock->recipe->is_dockerfile ? "Dockerfile" : "recipe");
    PB_AUTO_FREE char *platform = platform_flag(lock->recipe);
    return pb_hint("pin it with: primusbuild lock %s %s%s", flag_for(lock->recipe),
                   lock->recipe->path, platform);
}

const json_t *pb_lock_add(pb_lock *lock, const char *owner, json_t *request, json_t *pin)
{
    json_object_set(pin, "for", request);
    return keep(lock, owner, pin);
}

const json_t *pb_lock_previous(const pb_lock *lock, const char *owner, const json_t *request)
{
    if (updating(lock, owner))
        return NULL;
    const json_t *pin = pb_pins_closest(json_object_get(lock->stored, owner), request);
    /* A new platform starts from the versions of the others. */
    pin = pin ?: pb_pins_closest(json_object_get(lock->any, owner), request);
    PB_JSON_EACH (parent, lock->parents)
        pin = pin ?: pb_pins_closest(json_object_get(parent, owner), request);
    return pin;
}

int pb_lock_hint_update(const pb_lock *lock, const char *owner)
{
    PB_AUTO_FREE char *path = pb_shell_quote(lock->recipe->path);
    PB_AUTO_FREE char *platform = platform_flag(lock->recipe);
    return pb_hint("to move the pin: primusbuild lock %s %s%s --update %s", flag_for(lock->recipe),
                   path, platform, owner);
}

int pb_lock_damaged(const pb_lock *lock, const char *owner)
{
    (void)pb_fail_usage("%s: the pin for %s is damaged", lock->recipe->lock_path, owner);
    return pb_lock_hint_update(lock, owner);
}

static void keep_all_but_sources(pb_lock *lock)
{
    PB_AUTO(pb_strings) sources = pb_split("git url pypi", " ");
    const char *owner;
    json_t *pins;
    json_object_foreach (lock->stored, owner, pins)
        PB_JSON_EACH (pin, pins)
            if (!pb_strings_has(&sources, pb_json_text(json_object_get(pin, "for"), "kind")))
                keep(lock, owner, json_incref(pin));
}

const json_t *pb_lock_pins(const pb_lock *lock)
{
    return lock->current;
}

/* Adds the pins that answer a request which `all` has none for. Returns whether any differ. */
static bool add_missing(json_t *all, json_t *more)
{
    const char *owner;
    json_t *pins;
    bool differs = false;
    json_object_foreach (more, owner, pins)
        PB_JSON_EACH (pin, pins) {
            const json_t *known = pb_pins_match(all, owner, json_object_get(pin, "for"));
            differs |= !json_equal(known, pin);
            if (!known)
                json_array_append(pb_json_member(all, owner, json_array()), pin);
        }
    return differs;
}

/* The order in which variants have added their pins does not count. */
static json_t *pins_of_all_variants(const pb_lock *lock)
{
    add_missing(lock->policy->variant_pins, lock->current);
    json_t *all = json_deep_copy(lock->policy->variant_pins);
    if (lock->policy->keeps_others)
        add_missing(all, lock->stored);
    PB_AUTO_JSON json_t *stored = json_deep_copy(lock->stored);
    PB_AUTO_JSON json_t *wanted = json_deep_copy(all);
    if (add_missing(stored, all) || add_missing(wanted, lock->stored))
        return all;
    json_decref(all);
    return json_incref(lock->stored);
}

static json_t *pins_to_save(const pb_lock *lock)
{
    return lock->policy->variant_pins ? pins_of_all_variants(lock) : json_incref(lock->current);
}

/* A file that names no platform stays as it is while it has all that this one needs. */
static bool has_changed(const pb_lock *lock, json_t *pins)
{
    PB_AUTO_JSON json_t *all = pb_pins_with_platform(lock->file, lock->recipe->platform, pins);
    PB_AUTO_JSON json_t *plain = pb_pins_of_platform(all, NULL);
    return !json_equal(all, lock->file) && !json_equal(plain, lock->file);
}

int pb_lock_save(pb_lock *lock)
{
    if (lock->policy->only_sources)
        keep_all_but_sources(lock);
    const char *path = lock->recipe->lock_path;
    PB_AUTO_JSON json_t *pins = pins_to_save(lock);
    if (lock->policy->frozen || (!has_changed(lock, pins) && pb_file_exists(path)))
        return 0;
    /* A run on another variant or platform may have saved its pins since we read the file. */
    PB_AUTO(pb_staged_file) staged = {0};
    PB_TRY(pb_user_file_open(&staged, path));
    PB_TRY(read_own_pins(lock));
    json_decref(pins);
    pins = pins_to_save(lock);
    PB_AUTO_JSON json_t *file =
        json_pack("{s:i, s:o}", "lock", LOCK_FORMAT, "pins",
                  pb_pins_with_platform(lock->file, lock->recipe->platform, pins));
    PB_AUTO_FREE char *text = pb_json_pretty(file);
    PB_TRY(pb_write_all(staged.fd, text, strlen(text), path));
    PB_TRY(pb_staged_file_commit(&staged));
    pb_pins_print_changes(lock->stored, pins);
    pb_say("lock: wrote %s", path);
    return 0;
}
