#include "build/packages/dpkg_status.h"

#include "sandbox/stack.h"

char *pb_dpkg_field(const char *stanza, const char *name)
{
    PB_AUTO_FREE char *text = pb_format("\n%s", stanza);
    PB_AUTO_FREE char *label = pb_format("\n%s: ", name);
    const char *value = strstr(text, label);
    value = value ? value + strlen(label) : "";
    return pb_copy_n(value, strcspn(value, "\n"));
}

int pb_dpkg_status_parse(const char *text, json_t *stanzas)
{
    for (const char *rest = text; *(rest += strspn(rest, "\n"));) {
        const char *end = strstr(rest, "\n\n") ?: strchr(rest, '\0');
        PB_AUTO_FREE char *stanza = pb_copy_n(rest, end - rest);
        PB_AUTO_FREE char *name = pb_dpkg_field(stanza, "Package");
        PB_AUTO_FREE char *architecture = pb_dpkg_field(stanza, "Architecture");
        PB_AUTO_FREE char *key = pb_format("%s:%s", name, architecture);
        if (json_object_set_new(stanzas, key, json_string(pb_trim(stanza))) < 0)
            return pb_fail("/" PB_DPKG_STATUS ": the entry of %s is not UTF-8", name);
        rest = end;
    }
    return 0;
}

static int read_stanzas(const pb_strings *stack, json_t *stanzas)
{
    PB_AUTO(pb_buffer) text = {0};
    return pb_stack_read(stack, PB_DPKG_STATUS, &text)
               ?: pb_dpkg_status_parse(pb_buffer_text(&text), stanzas);
}

static void add_names(const char *stanza, const char *field, json_t *names)
{
    PB_AUTO_FREE char *value = pb_dpkg_field(stanza, field);
    PB_AUTO(pb_strings) relations = pb_split(value, ",|");
    PB_EACH (relation, relations) {
        const char *name = pb_trim(*relation);
        json_array_append_new(names, json_stringn(name, strcspn(name, " :(")));
    }
}

int pb_dpkg_status_add_needs(const pb_strings *stack, json_t *packages)
{
    PB_AUTO_JSON json_t *stanzas = json_object();
    PB_AUTO_JSON json_t *leads_to = json_object();
    PB_AUTO_JSON json_t *queue = json_array();
    PB_TRY(read_stanzas(stack, stanzas));
    const char *key;
    json_t *stanza;
    json_object_foreach (stanzas, key, stanza) {
        const char *text = json_string_value(stanza);
        PB_AUTO_FREE char *name = pb_dpkg_field(text, "Package");
        PB_AUTO_JSON json_t *provided = json_array();
        add_names(text, "Depends", pb_json_member(leads_to, name, json_array()));
        add_names(text, "Pre-Depends", json_object_get(leads_to, name));
        add_names(text, "Provides", provided);
        PB_JSON_EACH (alias, provided)
            json_array_append_new(pb_json_member(leads_to, json_string_value(alias), json_array()),
                                  json_string(name));
    }
    json_object_foreach (packages, key, stanza)
        json_array_extend(queue, json_object_get(leads_to, key));
    PB_JSON_EACH (name, queue)
        if (!json_object_get(packages, json_string_value(name))) {
            json_object_set_new(packages, json_string_value(name), json_true());
            json_array_extend(queue, json_object_get(leads_to, json_string_value(name)));
        }
    return 0;
}

int pb_dpkg_status_take_changes(const pb_sandbox *sandbox, json_t *record)
{
    PB_AUTO(pb_strings) stack = {0};
    pb_strings_add(&stack, sandbox->upper);
    PB_AUTO_FREE char *path = pb_stack_find(&stack, PB_DPKG_STATUS, NULL);
    if (!path)
        return 0;
    PB_AUTO_JSON json_t *before = json_object();
    PB_AUTO_JSON json_t *after = json_object();
    PB_TRY(read_stanzas(&stack, after));
    pb_strings_release(&stack);
    pb_strings_extend(&stack, (const char *const *)sandbox->stack.items);
    pb_strings_add(&stack, sandbox->injected);
    PB_TRY(read_stanzas(&stack, before));
    const char *key;
    json_t *stanza;
    json_object_foreach (before, key, stanza)
        if (json_equal(stanza, json_object_get(after, key)))
            json_object_del(after, key);
        else if (!json_object_get(after, key))
            json_object_set_new(after, key, json_null());
    if (json_object_size(after))
        pb_record_set(record, &pb_field_dpkg, json_incref(after));
    return pb_tree_remove(path);
}

int pb_dpkg_status_write(const pb_steps *steps, const pb_strings *stack, const char *root)
{
    PB_AUTO_JSON json_t *changes = json_object();
    PB_EACH (step, *steps)
        json_object_update(changes, pb_record_get((*step)->record, &pb_field_dpkg));
    if (!json_object_size(changes))
        return 0;
    PB_AUTO_JSON json_t *stanzas = json_object();
    PB_TRY(read_stanzas(stack, stanzas));
    json_object_update(stanzas, changes);
    PB_AUTO(pb_strings) sorted = {0};
    const char *key;
    json_t *stanza;
    json_object_foreach (stanzas, key, stanza)
        if (json_is_string(stanza))
            pb_strings_addf(&sorted, "%s\n\n", json_string_value(stanza));
    pb_strings_sort(&sorted);
    PB_AUTO_FREE char *text = pb_strings_join(&sorted, "");
    return pb_file_put(root, PB_DPKG_STATUS, text);
}
