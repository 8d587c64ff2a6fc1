/* Packages as instructions. */
#include "dockerfile/writing.h"

#include "source/url.h"

/* The pin's versions, or else the recipe's lines. */
static void list_packages(const pb_writing *self, pb_buffer *script, const pb_packages *packages,
                          const json_t *pin, const char *equals)
{
    pb_buffer_printf(script, "set --\n");
    PB_JSON_EACH (package, json_object_get(pin, "packages"))
        pb_buffer_printf(
            script, "set -- \"$@\" %s\n",
            WORD(pb_build_text(self->build, "%s%s%s", pb_json_text(package, "name") ?: "", equals,
                               pb_json_text(package, "version") ?: "")));
    for (size_t i = 0; !pin && i < packages->count; i++) {
        const pb_package *package = &packages->items[i];
        if (package->unless.text)
            pb_buffer_printf(script, "[ -e %s ] || ", WORD(package->unless.text));
        pb_buffer_printf(script, "set -- \"$@\" %s\n", WORD(package->name.text));
    }
}

static const json_t *pin_of(const pb_writing *self, const char *owner, const char *label,
                            const char *manager)
{
    return pb_writing_pin(self, owner, json_pack("{s:s++}", "kind", label, ":", manager));
}

int pb_writing_packages(const pb_writing *self, const pb_package_set *set, const char *owner,
                        const char *label)
{
    if (set->apt_sources.count)
        return pb_fail_at(set->apt_sources.items->at,
                          "apt_sources has no form in a Dockerfile; put them into the base");
    PB_AUTO(pb_buffer) script = {0};
    if (set->apt.count) {
        list_packages(self, &script, &set->apt, pin_of(self, owner, label, "apt"), "=");
        pb_buffer_printf(&script,
                         "apt-get update\nDEBIAN_FRONTEND=noninteractive apt-get install --yes "
                         "--no-install-recommends \"$@\"\nrm -rf /var/lib/apt/lists/*\n");
    }
    if (set->pip.count) {
        PB_AUTO_FREE char *index = pb_url_redact(set->pip_index.text ?: "");
        list_packages(self, &script, &set->pip, pin_of(self, owner, label, "pip"), "==");
        pb_buffer_printf(&script,
                         "[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install "
                         "--no-cache-dir%s%s%s \"$@\"\n",
                         set->pip_no_deps ? " --no-deps" : "", *index ? " --index-url " : "",
                         *index ? WORD(index) : "");
    }
    if (script.size)
        pb_writing_run(self, script.data, NULL);
    return 0;
}
