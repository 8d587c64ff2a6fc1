/* nccl.conf, and the fact nccl.version. */
#include "hook/nccl.h"

#include "core/file.h"
#include "hook/facts.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>

enum { FILE_LIMIT = 1 << 20 };

PB_DEFINE_CLEANUP(DIR, closedir)

/* As in NCCL, the first value counts, and neither spaces nor quotes are taken off. */
static void read_file(json_t *settings, const char *path)
{
    PB_AUTO(pb_buffer) text = {0};
    if (access(path, R_OK) < 0 || pb_file_read(path, FILE_LIMIT, &text) < 0)
        return pb_error_clear();
    PB_AUTO(pb_strings) lines = pb_split(pb_skip_bom(pb_buffer_text(&text)), "\r\n");
    PB_EACH (line, lines) {
        char *value = *line;
        const char *name = strsep(&value, "=");
        if (!value || !*value || !pb_only(name, PB_ALNUM "_") || json_object_get(settings, name))
            continue;
        json_t *setting = pb_json_member(settings, name, json_object());
        pb_fact_set(setting, "value", "%s", value);
        pb_fact_set(setting, "file", "%s", path);
    }
}

static void read_files(pb_node *node, json_t *settings)
{
    const char *own = pb_getenv("NCCL_CONF_FILE"), *home = pb_getenv("HOME");
    const char *root = pb_equal(node->options->sysroot, "/") ? "" : node->options->sysroot;
    if (own)
        read_file(settings, own);
    for (const char *const *library = PB_ARGV("nccl", "rccl"); *library; library++) {
        if (!own && home)
            read_file(settings, pb_node_text(node, "%s/.%s.conf", home, *library));
        read_file(settings, pb_node_text(node, "%s/etc/%s.conf", root, *library));
    }
}

const char *pb_nccl_configured(pb_node *node, const char *name, const char **file)
{
    /* Other programs have read their variables before the library loads its files. */
    if (fnmatch("@(NCCL|RCCL|NET|FI|OFI)_*", name, FNM_EXTMATCH) != 0)
        return NULL;
    if (!node->nccl_conf)
        read_files(node, node->nccl_conf = json_object());
    const json_t *setting = json_object_get(node->nccl_conf, name);
    if (!setting)
        return NULL;
    if (file)
        *file = pb_node_text(node, "%s", pb_json_text(setting, "file"));
    return pb_node_text(node, "%s", pb_json_text(setting, "value"));
}

const char *pb_nccl_setting(pb_node *node, const char *name)
{
    return pb_getenv(name) ?: pb_nccl_configured(node, name, NULL);
}

/* It is not known which copy of the library the job will load, so the oldest version counts. */
static void add_version(json_t *facts, const char *text)
{
    PB_AUTO_FREE char *version = pb_copy_n(text, strspn(text, PB_DIGITS "."));
    if (pb_ends_with(version, "."))
        version[strlen(version) - 1] = '\0';
    const char *oldest = pb_json_text(facts, "version");
    if (strchr(version, '.') && (!oldest || strverscmp(version, oldest) < 0))
        pb_fact_set(facts, "version", "%s", version);
}

/* RCCL's file names hold only ROCm's version. ROCm 6.3 was the first with NCCL 2.21's code. */
static void add_rocm_version(json_t *facts, long major, long minor)
{
    add_version(facts, major * 100 + minor >= 603 ? "2.21" : "2.0");
}

static void add_version_from_file_name(json_t *facts, const char *name)
{
    const char *rest;
    if ((rest = pb_after(name, "libnccl.so."))) {
        add_version(facts, rest);
    } else if (pb_after(name, "nvidia_nccl_cu") && (rest = strchr(name, '-'))) {
        add_version(facts, rest + 1);
    } else if ((rest = pb_after(name, "librccl.so.1.0."))) {
        long number = strtol(rest, NULL, 10); /* 60401 is 6.4.1 */
        add_rocm_version(facts, number / 10000, number / 100 % 100);
    } else if (pb_after(name, "torch-") && (rest = strstr(name, "+rocm"))) {
        char *end;
        long major = strtol(rest + strlen("+rocm"), &end, 10);
        add_rocm_version(facts, major, strtol(end + (*end == '.'), NULL, 10));
    }
}

static void search(json_t *facts, const char *pattern)
{
    glob_t found;
    bool any = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    for (size_t i = 0; any && i < found.gl_pathc; i++) {
        PB_OWNED(DIR) *folder = opendir(found.gl_pathv[i]);
        for (struct dirent *entry; folder && (entry = readdir(folder));)
            add_version_from_file_name(facts, entry->d_name);
    }
    globfree(&found);
}

/* The version comes from file names, because starting the job's interpreter takes longer than all
 * the hooks. */
static int gather(pb_node *node, json_t *facts)
{
    const char *python, *root = node->options->sysroot;
    PB_TRY(pb_fact(node, "job.python", &python));
    add_version(facts, getenv("NCCL_VERSION") ?: "");
    PB_AUTO(pb_strings)
    folders = pb_split(
        pb_node_text(node, "%s:%s", getenv("PYTHONPATH") ?: "", getenv("LD_LIBRARY_PATH") ?: ""),
        ":");
    if (*python)
        pb_strings_addf(&folders, "%s/../{,local/}lib/python3*/{site,dist}-packages",
                        (char *)pb_pool_own(node->pool, pb_path_parent(python)));
    pb_strings_addf(&folders,
                    "%s/{usr/lib/{x86_64,aarch64}-linux-gnu,usr/lib64,usr/local/lib,opt/rocm/lib}",
                    root);
    PB_EACH (folder, folders)
        search(facts, *folder);
    return 0;
}

const pb_probe pb_nccl_probe = {"nccl", "version", "@(*PATH|*PYTHON*|NCCL_VERSION)", gather};
