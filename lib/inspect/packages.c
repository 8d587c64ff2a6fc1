/* Finds each file's package, from the lists that pip, dpkg and conda keep. */
#include "inspect/contents.h"

#include "build/package_lists.h"
#include "build/packages/dpkg_status.h"
#include "source/pypi.h"

#include <fnmatch.h>

static bool is_of_conda(const char *path)
{
    return pb_ends_with(path, ".json") &&
           fnmatch("?(*/)conda-meta/+([!/]).json", path, FNM_EXTMATCH) == 0;
}

bool pb_names_packages(const char *path)
{
    return pb_equal(path, PB_DPKG_STATUS) || is_of_conda(path) ||
           (pb_is_package_list(path) && !pb_ends_with(path, ".md5sums"));
}

static const char *text_of(const pb_item *item)
{
    return item && item->is_visible ? pb_json_text(item->content->facts, "text") : NULL;
}

static size_t add_package(pb_contents *self, const char *kind, const char *name,
                          const char *version)
{
    json_t *package = json_pack("{s:s}", "kind", kind);
    pb_json_set_text(package, "name", name);
    pb_json_set_text(package, "version", version);
    json_array_append_new(self->packages, package);
    return json_array_size(self->packages) - 1;
}

static void claim(pb_contents *self, size_t package, const char *path)
{
    PB_AUTO_FREE char *merged = pb_path_join("usr", path);
    const pb_item *item =
        pb_inventory_find(&self->files, path) ?: pb_inventory_find(&self->files, merged);
    if (item && !S_ISDIR(item->mode) && !json_object_get(self->owners, item->path))
        json_object_set_new_nocheck(self->owners, item->path, json_integer((json_int_t)package));
}

static void claim_rows(pb_contents *self, size_t package, const pb_item *list)
{
    PB_AUTO(pb_strings) rows = pb_split(text_of(list) ?: "", "\n");
    PB_EACH (row, rows) {
        PB_AUTO_FREE char *path = pb_package_list_path(list->path, *row);
        claim(self, package, path ?: "");
    }
}

static int add_of_dpkg(pb_contents *self)
{
    PB_AUTO_JSON json_t *stanzas = json_object();
    PB_TRY(pb_dpkg_status_parse(text_of(pb_inventory_find(&self->files, PB_DPKG_STATUS)) ?: "",
                                stanzas));
    const char *key;
    json_t *stanza;
    json_object_foreach (stanzas, key, stanza) {
        PB_AUTO_FREE char *name = pb_dpkg_field(json_string_value(stanza), "Package");
        PB_AUTO_FREE char *version = pb_dpkg_field(json_string_value(stanza), "Version");
        PB_AUTO_FREE char *status = pb_dpkg_field(json_string_value(stanza), "Status");
        PB_AUTO_FREE char *plain = pb_format("var/lib/dpkg/info/%s.list", name);
        PB_AUTO_FREE char *qualified = pb_format("var/lib/dpkg/info/%s.list", key);
        if (!pb_ends_with(status, " config-files") && !pb_ends_with(status, " not-installed"))
            claim_rows(self, add_package(self, "deb", name, version),
                       pb_inventory_find(&self->files, qualified)
                           ?: pb_inventory_find(&self->files, plain));
    }
    return 0;
}

static void add_of_conda(pb_contents *self, const pb_item *item)
{
    PB_AUTO_JSON json_t *about = json_loads(text_of(item), 0, NULL);
    if (!pb_json_text(about, "name"))
        return;
    size_t package = add_package(self, "conda", pb_json_text(about, "name"),
                                 pb_json_text(about, "version") ?: "");
    PB_JSON_EACH (file, json_object_get(about, "files")) {
        PB_AUTO_FREE char *long_way =
            pb_format("%s/../../%s", item->path, json_string_value(file) ?: "");
        PB_AUTO_FREE char *path = pb_path_clean(long_way);
        claim(self, package, path);
    }
}

static void add_of_pip(pb_contents *self, const pb_item *record_file)
{
    PB_AUTO_FREE char *folder = pb_path_parent(record_file->path);
    PB_AUTO_FREE char *project = pb_package_list_owner(record_file->path);
    PB_AUTO_FREE char *name = pb_pypi_normal_name(project);
    *strrchr(folder, '.') = '\0';
    const char *version = strchr(pb_path_name(folder), '-');
    claim_rows(self, add_package(self, "pip", name, version ? version + 1 : ""), record_file);
}

/* A pip RECORD that dpkg or conda installed, or that is vendored in a package, is not a package of
 * its own. */
int pb_contents_find_packages(pb_contents *self)
{
    self->packages = json_array();
    self->owners = json_object();
    PB_TRY(add_of_dpkg(self));
    PB_EACH_ITEM (item, &self->files)
        if (text_of(item) && is_of_conda(item->path))
            add_of_conda(self, item);
    for (int is_nested = 0; is_nested < 2; is_nested++)
        PB_EACH_ITEM (item, &self->files)
            if (text_of(item) && pb_ends_with(item->path, "/RECORD") &&
                !json_object_get(self->owners, item->path) &&
                is_nested == (fnmatch("*-packages/+([!/])/RECORD", item->path, FNM_EXTMATCH) != 0))
                add_of_pip(self, item);
    return 0;
}
