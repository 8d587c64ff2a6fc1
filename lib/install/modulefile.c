#include "install/modulefile.h"

#include "build/component/component.h"
#include "build/environment.h"
#include "core/progress.h"
#include "core/search_paths.h"

/* Both languages take these escapes between double quotes. */
static void add_quoted(pb_buffer *text, const char *value, const char *special)
{
    pb_buffer_printf(text, "\"");
    for (const char *c = value; *c; c++)
        if (*c == '\n' || *c == '\r')
            pb_buffer_printf(text, "\\%c", *c == '\n' ? 'n' : 'r');
        else
            pb_buffer_printf(text, "%s%c", strchr(special, *c) ? "\\" : "", *c);
    pb_buffer_printf(text, "\"");
}

static void add_setting(pb_modulefile *self, pb_setting_action action, const char *name,
                        const char *value)
{
    static const char *const lua[] = {"setenv", "prepend_path", "append_path"};
    static const char *const tcl[] = {"setenv", "prepend-path", "append-path"};
    pb_buffer_printf(&self->lua, "%s(\"%s\", ", lua[action], name);
    add_quoted(&self->lua, value, "\\\"");
    pb_buffer_printf(&self->lua, ")\n");
    pb_buffer_printf(&self->tcl, "%s %s ", tcl[action], name);
    add_quoted(&self->tcl, value, "\\\"$[]{}");
    pb_buffer_printf(&self->tcl, "\n");
}

/* A loaded module must unload after the next install too, so it never names the slot. */
static char *without_slot(const char *value, const char *slot, const char *dir)
{
    pb_buffer text = {0};
    for (const char *found; (found = strstr(value, slot)); value = found + strlen(slot))
        pb_buffer_printf(&text, "%.*s%s", (int)(found - value), value, dir);
    pb_buffer_printf(&text, "%s", value);
    return text.data;
}

static int add_settings(pb_modulefile *self, const pb_build *build, const pb_arch_list *arch,
                        const pb_settings *settings, const char *dir)
{
    PB_EACH (setting, *settings) {
        if (strstr(setting->value.text, "base.env.")) {
            pb_warn("the modulefile leaves out %s, which is made from the base's; use `prepend` or "
                    "`append` under a component's exports",
                    setting->name);
            continue;
        }
        PB_AUTO_FREE char *expanded = NULL;
        PB_TRY(pb_environment_expand(build, arch, setting->value, &expanded));
        PB_AUTO_FREE char *value = without_slot(expanded, build->recipe->prefix, dir);
        add_setting(self, setting->action, setting->name, value);
    }
    return 0;
}

int pb_modulefile_compose(pb_modulefile *self, const pb_build *build, const char *dir)
{
    const char *name = build->recipe->name.text;
    PB_AUTO_FREE char *about = pb_format("%s, built by primusbuild", name);
    pb_buffer_printf(&self->lua, "whatis(");
    add_quoted(&self->lua, about, "\\\"");
    pb_buffer_printf(&self->lua, ")\n");
    pb_buffer_printf(&self->tcl, "#%%Module1.0\nmodule-whatis ");
    add_quoted(&self->tcl, about, "\\\"$[]{}");
    pb_buffer_printf(&self->tcl, "\n");
    PB_AUTO(pb_strings) paths = pb_prefix_search_paths(build->recipe->prefix);
    PB_EACH (entry, paths) {
        char *relative = *entry, *variable = strsep(&relative, "=");
        PB_AUTO_FREE char *path = pb_path_join(dir, relative);
        add_setting(self, PB_PREPEND, variable, path);
    }
    PB_EACH (step, build->components) {
        const pb_component_step *built = (*step)->detail;
        PB_TRY(add_settings(self, build, &built->arch, &built->component->exports, dir));
    }
    return add_settings(self, build, &build->arch, &build->recipe->env, dir);
}

int pb_modulefile_write(const pb_modulefile *self, const char *dir, const char *name)
{
    PB_AUTO_FREE char *tcl = pb_format("%s/modulefiles/%s", dir, name);
    PB_AUTO_FREE char *lua = pb_format("%s.lua", tcl);
    PB_TRY(pb_make_parent(tcl));
    PB_TRY(pb_file_replace(tcl, self->tcl.data, self->tcl.size));
    return pb_file_replace(lua, self->lua.data, self->lua.size);
}

void pb_modulefile_release(pb_modulefile *self)
{
    pb_buffer_release(&self->lua);
    pb_buffer_release(&self->tcl);
}
