#include "build/finish/shared_libraries.h"

#include "build/component/component.h"
#include "core/progress.h"
#include "gpu/host.h"
#include "sandbox/stack.h"

#include <fnmatch.h>

typedef struct {
    pb_strings stack;
    json_t *missing; /* library -> what to say */
} search;

static void search_release(search *self)
{
    pb_strings_release(&self->stack);
    json_decref(self->missing);
}

static bool is_in_usual_place(const pb_strings *stack, const char *name)
{
    PB_AUTO(pb_strings)
    folders =
        pb_split("/lib/x86_64-linux-gnu /usr/local/lib /lib64 /lib /usr/lib64 "
                 "/usr/lib/x86_64-linux-gnu /lib/aarch64-linux-gnu /usr/lib/aarch64-linux-gnu",
                 " ");
    PB_EACH (folder, folders) {
        PB_AUTO_FREE char *path = pb_path_join(*folder, name);
        if (pb_stack_has(stack, path))
            return true;
    }
    return false;
}

static int remove_if_found(const pb_entry *entry, void *context)
{
    search *self = context;
    if (json_object_get(self->missing, entry->name) && pb_stack_has(&self->stack, entry->path))
        json_object_del(self->missing, entry->name);
    return json_object_size(self->missing) ? 0 : PB_WALK_SKIP;
}

static void add_needs(search *self, const pb_step *step)
{
    const pb_component *component = ((const pb_component_step *)step->detail)->component;
    const char *name;
    json_t *file;
    json_object_foreach (pb_record_get(step->record, &pb_field_libraries), name, file) {
        bool excused = pb_is_driver_library(name) || is_in_usual_place(&self->stack, name);
        PB_EACH (pattern, component->optional_libraries)
            excused |= fnmatch(pattern->text, name, 0) == 0;
        if (!excused)
            json_object_set_new(
                self->missing, pb_path_name(name),
                json_sprintf("%s of %s needs %s", json_string_value(file), step->name, name));
    }
}

int pb_shared_libraries_check(const pb_build *build, const pb_runner *finish)
{
    PB_AUTO(search) self = {.missing = json_object()};
    pb_strings_extend(&self.stack, (const char *const *)finish->sandbox.stack.items);
    pb_strings_add(&self.stack, finish->sandbox.upper);
    PB_EACH (step, build->shipped_components)
        add_needs(&self, *step);
    for (size_t i = self.stack.count; json_object_size(self.missing) && i--;)
        PB_TRY(pb_tree_walk(self.stack.items[i], remove_if_found, NULL, &self));
    if (!json_object_size(self.missing))
        return 0;
    (void)pb_fail("the image lacks shared libraries:");
    const char *name;
    json_t *fault;
    json_object_foreach (self.missing, name, fault)
        (void)pb_hint("%s", json_string_value(fault));
    return pb_hint(
        "build_packages do not ship, so add the library's package under packages; if the "
        "node provides it,\nlist it under the component's optional_libraries");
}
