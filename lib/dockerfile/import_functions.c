/* The shell functions of support/docker-functions.sh that a recipe calls become its vars, so that
 * the recipe needs nothing else. */
#include "dockerfile/importing.h"

int pb_importing_read_functions(const char *data_dir, json_t *functions)
{
    PB_AUTO_FREE char *path = pb_path_join(data_dir, "support/docker-functions.sh");
    PB_AUTO(pb_buffer) text = {0};
    PB_TRY(pb_file_read(path, 1 << 20, &text));
    for (const char *at = pb_buffer_text(&text); (at = strstr(at, "\n\ndocker_"));) {
        at += strlen("\n\n");
        PB_AUTO_FREE char *name = pb_copy_n(at, strcspn(at, "("));
        const char *end = strstr(at, "\n\n") ?: strchr(at, '\0') - 1;
        json_object_set_new(functions, name, json_stringn(at, end - at));
    }
    return 0;
}

const char *pb_importing_functions(pb_importing *self, const char *commands)
{
    PB_AUTO(pb_buffer) callers = {0};
    pb_buffer_printf(&callers, "%s", commands);
    const char *definitions = "", *name;
    json_t *text;
    json_object_foreach (self->functions, name, text) {
        if (!pb_script_has_name(callers.data, name))
            continue;
        pb_buffer_printf(&callers, "\n%s", json_string_value(text));
        json_object_set(json_object_get(self->recipe, "vars"), name, text);
        definitions = TEXT("%s${{ %s }}\n", definitions, name);
    }
    return definitions;
}
