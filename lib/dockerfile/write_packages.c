/* Writes the instructions that install packages. */
#include "dockerfile/write_sources.h"

#include "build/runner.h"
#include "source/url.h"

static const json_t *pin_of(const pb_writing *self, const char *owner, const char *label,
                            const char *manager)
{
    return pb_writing_pin(self, owner, json_pack("{s:s++}", "kind", label, ":", manager));
}

static void add_word(const pb_writing *self, pb_buffer *script, const char *word)
{
    pb_buffer_printf(script, "set -- \"$@\" %s\n", WORD(word));
}

static void list_entries(const pb_writing *self, pb_buffer *script, const pb_packages *packages)
{
    PB_EACH (package, *packages) {
        const char *unless = package->unless.text;
        const char *module = pb_after(unless ?: "", PB_UNLESS_PYTHON);
        if (module)
            pb_buffer_printf(script, "python3 -c %s %s 2>/dev/null || ", WORD(PB_FIND_MODULE),
                             WORD(module));
        else if (unless)
            pb_buffer_printf(script, "[ -e %s ] || ", WORD(unless));
        PB_AUTO_FREE char *public_name = pb_url_redact_words(package->name.text);
        add_word(self, script, public_name);
    }
}

/* Adds only the suites that the packages name. A pin does not name suites, so it gets all of
 * them. */
static void add_suites(const pb_writing *self, pb_buffer *script, const pb_texts *suites,
                       const json_t *pin)
{
    PB_AUTO(pb_strings)
    used = pb_json_to_strings(json_object_get(json_object_get(pin, "for"), "suites"));
    PB_EACH (suite, *suites) {
        if (pin && !pb_strings_has(&used, suite->text))
            continue;
        pb_buffer_printf(script, "suite=%s\n", WORD(suite->text));
        pb_buffer_printf(
            script,
            "case \"%s \" in *\"/$suite \"*)\n"
            "    mirror=$(apt-get indextargets --format '$(REPO_URI)' | grep -v security | sed -n "
            "1p)\n"
            "    echo \"deb $mirror $suite main\" >>/etc/apt/sources.list.d/more-suites.list\n"
            "    printf 'Package: *\\nPin: release %%s\\nPin-Priority: 1\\n\\n' \"n=$suite\" "
            "\"a=$suite\" \\\n"
            "        >>/etc/apt/preferences.d/more-suites\n"
            "    apt-get update\n"
            "esac\n",
            pin ? "/$suite" : "$*");
    }
}

static void write_apt(const pb_writing *self, pb_buffer *script, const pb_package_set *set,
                      const json_t *pin)
{
    pb_buffer_printf(script, "set --\n");
    if (!pin)
        list_entries(self, script, &set->apt);
    PB_JSON_EACH (package, json_object_get(pin, "packages"))
        add_word(self, script,
                 pb_build_text(self->build, "%s=%s", pb_json_text(package, "name") ?: "",
                               pb_json_text(package, "version") ?: ""));
    pb_buffer_printf(script, "apt-get update\n");
    size_t before = script->size;
    const pb_package_set *shared = &self->build->recipe->packages;
    add_suites(self, script, &shared->apt_suites, pin);
    if (set != shared)
        add_suites(self, script, &set->apt_suites, pin);
    bool has_suites = script->size > before;
    /* apt would follow NAME/SUITE to dependencies that the base's own suite has as well. */
    if (has_suites && !pin)
        pb_buffer_printf(script, "for word; do\n"
                                 "    shift\n"
                                 "    case $word in */*) word=${word%%/*}=$(apt-cache show "
                                 "\"$word\" | sed -n 's/^Version: //p'); esac\n"
                                 "    set -- \"$@\" \"$word\"\n"
                                 "done\n"
                                 "set -- -o APT::Solver::Strict-Pinning=false \"$@\"\n");
    pb_buffer_printf(script,
                     "DEBIAN_FRONTEND=noninteractive apt-get install --yes "
                     "--no-install-recommends \"$@\"\nrm -rf /var/lib/apt/lists/*%s\n",
                     has_suites ? " /etc/apt/*.d/more-suites*" : "");
}

/* A package is named by its URL, unless it can only have come from the main index. */
static const char *requirement_of(const pb_writing *self, const json_t *package, bool by_url)
{
    const char *name = pb_json_text(package, "name") ?: "",
               *url = pb_json_text(package, "url") ?: "";
    const char *commit = pb_json_text(package, "commit"),
               *folder = pb_json_text(package, "subdirectory");
    if (commit)
        return pb_build_text(self->build, "%s @ %s@%s%s%s", name, url, commit,
                             folder ? "#subdirectory=" : "", folder ?: "");
    if (!by_url && !json_is_true(json_object_get(package, "direct")))
        return pb_build_text(self->build, "%s==%s", name, pb_json_text(package, "version") ?: "");
    return pb_build_text(self->build, "%s @ %s#sha256=%s%s%s", name, url,
                         pb_json_text(package, "sha256") ?: "", folder ? "&subdirectory=" : "",
                         folder ?: "");
}

static int write_pip(const pb_writing *self, pb_buffer *script, const pb_package_set *set,
                     const json_t *pin)
{
    const pb_texts *needs_pin =
        set->pip_requirements.count ? &set->pip_requirements : &set->pip_extra_index;
    if (needs_pin->count && !pin)
        return pb_fail_at(needs_pin->items->at,
                          "a Dockerfile gets these packages from the lock file; run `primusbuild "
                          "lock` first");
    pb_buffer_printf(script, "set --\n");
    if (!pin)
        list_entries(self, script, &set->pip);
    PB_JSON_EACH (package, json_object_get(pin, "packages")) {
        const char *file = pb_after(pb_json_text(package, "url") ?: "", "file:./");
        if (file && needs_pin->count)
            return pb_fail_at(
                needs_pin->items->at,
                "the local file %s cannot be written in a Dockerfile; make it a component", file);
        if (pb_after(pb_json_text(package, "url") ?: "", "git+file:"))
            return pb_fail(
                "%s comes from a local repository, which cannot be written in a Dockerfile",
                pb_json_text(package, "name"));
        if (!json_object_get(package, "build"))
            add_word(self, script, requirement_of(self, package, needs_pin->count));
    }
    PB_AUTO_FREE char *index = pb_url_redact(set->pip_index.text ?: "");
    const char *install = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir";
    const char *from = *index ? pb_build_text(self->build, " --index-url %s", WORD(index)) : "";
    bool has_sources = false;
    PB_JSON_EACH (package, json_object_get(pin, "packages"))
        has_sources |= json_object_get(package, "build") != NULL;
    pb_buffer_printf(script, "[ $# = 0 ] || %s%s%s \"$@\"\n", install,
                     set->pip_no_deps || needs_pin->count || has_sources ? " --no-deps" : "", from);
    /* A setup.py that imports the packages above fails in isolation. */
    PB_JSON_EACH (package, json_object_get(pin, "packages")) {
        if (!json_object_get(package, "build"))
            continue;
        if (json_object_get(package, "commit"))
            pb_writing_require_tool(script, "git");
        pb_buffer_printf(
            script, "set -- --no-deps%s %s\n%s \"$@\" ||\n    %s --no-build-isolation \"$@\"\n",
            from, WORD(requirement_of(self, package, needs_pin->count)), install, install);
    }
    return 0;
}

int pb_writing_packages(const pb_writing *self, const pb_package_set *set, const char *owner,
                        const char *label)
{
    if (set->apt_sources.count)
        return pb_fail_at(set->apt_sources.items->at,
                          "apt_sources cannot be written in a Dockerfile; put them into the base");
    PB_AUTO(pb_buffer) script = {0};
    if (set->apt.count)
        write_apt(self, &script, set, pin_of(self, owner, label, "apt"));
    if (set->pip.count || set->pip_requirements.count)
        PB_TRY(write_pip(self, &script, set, pin_of(self, owner, label, "pip")));
    if (script.size)
        pb_writing_run(self, script.data, NULL);
    return 0;
}
