#include "build/packages/python_check.h"

#include "build/packages/packages.h"
#include "build/packages/recipe_runner.h"
#include "core/progress.h"
#include "source/pypi.h"

#define DOUBLED " is installed more than once"

/* Prints one problem on each line, after "! ". Without pip, it finds only duplicate
 * distributions. */
static const char script[] =
    "import collections, importlib.metadata, re, subprocess, sys\n"
    "check = subprocess.run([sys.executable, '-m', 'pip', 'check'], capture_output=True, "
    "text=True)\n"
    "for line in check.stdout.splitlines() if check.returncode else []:\n"
    "    print('!', line)\n"
    "copies = collections.defaultdict(set)\n"
    "for one in importlib.metadata.distributions():\n"
    "    name = re.sub(r'[-_.]+', '-', one.metadata.get('Name') or '').lower()\n"
    "    if name:\n"
    "        copies[name].add(f'{one.version} in {one.locate_file(\".\").resolve()}')\n"
    "for name, places in sorted(copies.items()):\n"
    "    if len(places) > 1:\n"
    "        print('!', name + '" DOUBLED ":', ', '.join(sorted(places)))\n";

/* Lists the problems of the image that consists of the first `count` steps below `finish`. */
static int list_faults(pb_step *finish, size_t count, pb_strings *faults)
{
    PB_AUTO(pb_runner) runner = {0};
    PB_TRY(pb_runner_open(&runner, finish, &(pb_steps){finish->below.items, count}));
    if (!pb_runner_has_program(&runner, "python3"))
        return 0;
    PB_AUTO(pb_buffer) output = {0};
    runner.capture = &output;
    PB_TRY(
        pb_runner_run(&runner, "the check of Python packages", PB_ARGV("python3", "-c", script)));
    PB_AUTO(pb_strings) lines = pb_split(pb_buffer_text(&output), "\n");
    PB_EACH (line, lines)
        if (pb_after(*line, "! "))
            pb_strings_add(faults, *line + 2);
    return 0;
}

static bool was_installed_without_deps(const pb_step *finish, const char *fault)
{
    PB_AUTO_FREE char *name = pb_pypi_normal_name(fault);
    PB_EACH (step, finish->below) {
        const pb_package_step *packages = pb_package_step_of(*step);
        if (packages && packages->manager == &pb_pip && packages->set->pip_no_deps)
            PB_JSON_EACH (package, packages->files.list)
                if (pb_equal(pb_json_text(package, "name"), name))
                    return true;
    }
    return false;
}

/* Two reports of a duplicate count as the same even if the versions differ. */
static bool same_fault(const char *a, const char *b)
{
    const char *doubled = strstr(a, DOUBLED);
    return doubled ? strncmp(a, b, doubled - a + strlen(DOUBLED)) == 0 : pb_equal(a, b);
}

static bool lists(const pb_strings *faults, const char *fault)
{
    PB_EACH (other, *faults)
        if (same_fault(fault, *other))
            return true;
    return false;
}

int pb_python_check(pb_step *finish)
{
    size_t before_pip = 1, before_components = 1;
    for (const pb_package_step *packages;
         before_components < finish->below.count &&
         (packages = pb_package_step_of(finish->below.items[before_components]));) {
        before_pip += before_pip == before_components && packages->manager == &pb_apt;
        before_components++;
    }
    PB_AUTO(pb_strings) faults = {0};
    PB_TRY(list_faults(finish, finish->below.count, &faults));
    if (!faults.count)
        return 0;
    /* It is normal for pip's copy of a package to shadow the system's. */
    PB_AUTO(pb_strings) old = {0};
    PB_AUTO(pb_strings) shadowed = {0};
    PB_TRY(list_faults(finish, before_pip, &old));
    if (before_components > before_pip)
        PB_TRY(list_faults(finish, before_components, &shadowed));
    PB_EACH (fault, faults) {
        bool excused = strstr(*fault, DOUBLED) ? lists(&shadowed, *fault)
                                               : was_installed_without_deps(finish, *fault);
        if (!excused && !lists(&old, *fault))
            json_array_append_new(pb_record_member(finish->record, &pb_field_python_faults),
                                  json_string(*fault));
    }
    return 0;
}

/* A problem starts with its package, and "X requires Y" or "X has requirement Y" names a second. */
static bool is_excused(const struct pb_pip_check *check, const char *fault)
{
    const char *need = strstr(fault, " requires ") ?: strstr(fault, " requirement ");
    PB_AUTO_FREE char *first = pb_pypi_normal_name(fault);
    PB_AUTO_FREE char *second = pb_pypi_normal_name(need ? strchr(need + 1, ' ') + 1 : "");
    PB_EACH (package, check->excused) {
        PB_AUTO_FREE char *name = pb_pypi_normal_name(package->text);
        if (pb_equal(name, first) || pb_equal(name, second))
            return true;
    }
    return false;
}

int pb_python_check_accept(pb_step *finish)
{
    const struct pb_pip_check *check = &finish->build->recipe->pip_check;
    PB_AUTO(pb_strings)
    faults = pb_json_to_strings(pb_record_get(finish->record, &pb_field_python_faults));
    PB_AUTO(pb_buffer) fresh = {0};
    PB_EACH (fault, faults) {
        if (check->warns)
            pb_say("%s: warning: %s", finish->name, *fault);
        else if (!is_excused(check, *fault))
            pb_buffer_printf(&fresh, "%s\n", *fault);
    }
    if (!fresh.size)
        return 0;
    (void)pb_fail("the image's Python packages have faults that its base did not have:");
    return pb_hint("%sadd what is missing under packages, and take out an old copy with `remove`;\n"
                   "if this is meant, excuse the package with `pip_check: [NAME]`",
                   fresh.data);
}
