#include "report/attestations.h"

#include "build/component/build_record.h"
#include "build/component/component.h"
#include "build/prune.h"
#include "ops/copy.h"
#include "report/base_packages.h"
#include "source/pypi.h"
#include "source/url.h"

#include <time.h>

#define IMAGE_ID "SPDXRef-Image"

typedef struct {
    const pb_build *build;
    json_t *packages, *relationships;
    const char *distribution; /* or NULL */
    json_t *pinned;           /* "deb NAME" and "pypi NAME VERSION" */
} bill;

static void relate(bill *self, const char *id, const char *how, const json_t *other)
{
    json_array_append_new(self->relationships,
                          json_pack("{s:s, s:s, s:s}", "spdxElementId", id, "relationshipType", how,
                                    "relatedSpdxElement", pb_json_text(other, "SPDXID")));
}

/* All but the name may be NULL. */
static json_t *add_package(bill *self, const char *name, const char *version, const char *url,
                           const char *sha256)
{
    size_t number = json_array_size(self->packages);
    json_t *package =
        json_pack("{s:s, s:b, s:s*}", "SPDXID",
                  number ? pb_build_text(self->build, "SPDXRef-%zu", number) : IMAGE_ID,
                  "filesAnalyzed", false, "versionInfo", version);
    pb_json_set_text(package, "name", name);
    bool is_public =
        url && (pb_after(url, "http") || pb_after(url, "git+http") || pb_after(url, "git+ssh"));
    /* SPDX takes neither a bare address nor a name without a domain. */
    PB_AUTO_FREE char *host = is_public ? pb_url_authority(pb_after(url, "git+") ?: url) : NULL;
    const char *top = host ? strrchr(host, '.') : NULL;
    pb_json_set_text(package, "downloadLocation",
                     top && strspn(top + 1, PB_LOWER) > 1 ? url : "NOASSERTION");
    pb_json_set_text(package, "sourceInfo", url);
    if (sha256)
        json_object_set_new(
            package, "checksums",
            json_pack("[{s:s, s:s}]", "algorithm", "SHA256", "checksumValue", sha256));
    json_array_append_new(self->packages, package);
    return package;
}

/* Counts the step's pruned files; only those of `package`, unless that is NULL. */
static size_t count_pruned(const pb_step *step, const char *package)
{
    PB_AUTO_FREE char *wanted = pb_pypi_normal_name(package ?: "");
    size_t count = 0;
    const char *path;
    json_t *file;
    json_object_foreach (pb_record_get(step->record, &pb_field_pruned), path, file) {
        PB_AUTO_FREE char *owner = pb_pypi_normal_name(pb_json_text(file, "package") ?: "");
        count += !package || pb_equal(owner, wanted);
    }
    return count;
}

static void note_pruning(const bill *self, json_t *package, size_t files)
{
    if (!files)
        return;
    PB_AUTO_JSON json_t *gpus = pb_pruned_for(self->build);
    PB_AUTO(pb_strings) names = pb_json_to_strings(gpus);
    PB_AUTO_FREE char *list = pb_strings_join(&names, ", ");
    const char *before = pb_json_text(package, "comment");
    json_object_set_new(
        package, "comment",
        json_sprintf(
            "%s%sModified: device code for GPUs other than %s was pruned from %zu of its files",
            before ?: "", before ? ". " : "", list, files));
}

/* `entry` is a pin, or one of the base's packages. */
static void set_purl(const bill *self, json_t *package, const char *type, const json_t *entry)
{
    bool is_python = pb_equal(type, "pypi");
    const char *given = pb_json_text(entry, "name"), *epoch = pb_json_text(entry, "epoch");
    const char *usual = pb_equal(type, "deb") ? "debian" : "unknown";
    const char *space = is_python ? NULL : self->distribution ?: usual;
    PB_AUTO_FREE char *normal = is_python ? pb_pypi_normal_name(given) : pb_copy(given);
    PB_AUTO_FREE char *name = pb_url_escape(normal);
    PB_AUTO_FREE char *version = pb_url_escape(pb_json_text(entry, "version"));
    PB_AUTO_FREE char *arch =
        pb_url_escape(pb_json_text(entry, "type") ? pb_json_text(entry, "arch") ?: "" : "");
    PB_AUTO(pb_buffer) purl = {0};
    pb_buffer_printf(&purl, "pkg:%s/%s%s%s@%s", type, space ?: "", space ? "/" : "", name, version);
    if (*arch)
        pb_buffer_printf(&purl, "?arch=%s", arch);
    if (epoch)
        pb_buffer_printf(&purl, "%cepoch=%s", *arch ? '&' : '?', epoch);
    json_object_set_new(package, "externalRefs",
                        json_pack("[{s:s, s:s, s:s}]", "referenceCategory", "PACKAGE-MANAGER",
                                  "referenceType", "purl", "referenceLocator", purl.data));
}

/* An image has one version of a deb, and may have several of a Python package. */
static const char *identity(const bill *self, const char *type, const json_t *entry)
{
    const char *name = pb_json_text(entry, "name");
    PB_AUTO_FREE char *normal = pb_pypi_normal_name(name);
    return pb_equal(type, "pypi")
               ? pb_build_text(self->build, "pypi %s %s", normal, pb_json_text(entry, "version"))
               : pb_build_text(self->build, "%s %s", type, name);
}

/* `step` is NULL for the base's packages. */
static void add_pinned_packages(bill *self, const pb_step *step, const json_t *list,
                                const char *type)
{
    PB_JSON_EACH (pin, list) {
        const char *name = pb_json_text(pin, "name"), *version = pb_json_text(pin, "version");
        json_t *package =
            add_package(self, name, version, pb_json_text(pin, "url"), pb_json_text(pin, "sha256"));
        set_purl(self, package, type, pin);
        json_object_set_new(self->pinned, identity(self, type, pin), json_true());
        note_pruning(self, package, step ? count_pruned(step, name) : 0);
        relate(self, IMAGE_ID, "CONTAINS", package);
    }
}

static void add_base_packages(bill *self, const json_t *facts)
{
    PB_JSON_EACH (entry, json_object_get(facts, "packages")) {
        const char *type = pb_json_text(entry, "type"), *name = pb_json_text(entry, "name");
        const char *version = pb_json_text(entry, "version"), *epoch = pb_json_text(entry, "epoch");
        if (!type || !name || !version ||
            json_object_get(self->pinned, identity(self, type, entry)))
            continue;
        json_t *package = add_package(
            self, name, epoch ? pb_build_text(self->build, "%s:%s", epoch, version) : version, NULL,
            NULL);
        json_object_set_new(
            package, "sourceInfo",
            json_sprintf("the base lists it in %s", pb_json_text(entry, "path") ?: ""));
        set_purl(self, package, type, entry);
        relate(self, IMAGE_ID, "CONTAINS", package);
    }
}

static json_t *add_download(bill *self, const pb_copy_source *source)
{
    PB_AUTO_FREE char *url = pb_url_redact(source->git ? source->git->place : source->text);
    if (!source->git)
        return add_package(self, source->path, NULL, url, pb_digest_hex(&source->digest));
    const char *commit = source->git->commit.hex;
    return add_package(self, pb_path_name(url), commit,
                       pb_build_text(self->build, "git+%s@%s", url, commit), NULL);
}

static void add_base(bill *self)
{
    const char *own = self->build->base->origin->location.text;
    const json_t *pins = pb_lock_pins(self->build->lock);
    /* A Dockerfile may have other bases, which it builds on or copies from. */
    PB_JSON_EACH (pin, json_object_get(pins, "base")) {
        const char *digest = pb_json_text(pin, "digest");
        const char *name = pb_json_text(json_object_get(pin, "for"), "base") ?: own;
        relate(self, IMAGE_ID, pb_equal(name, own) ? "DESCENDANT_OF" : "GENERATED_FROM",
               add_package(self, name, digest, NULL, digest ? pb_after(digest, "sha256:") : NULL));
        add_pinned_packages(self, NULL, json_object_get(pin, "packages"), "deb");
    }
    PB_EACH (step, self->build->steps)
        if (pb_copy_op_of(*step))
            PB_EACH (source, pb_copy_op_of(*step)->sources)
                if (source->kind == PB_COPY_DOWNLOAD || source->kind == PB_COPY_GIT)
                    relate(self, IMAGE_ID, "GENERATED_FROM", add_download(self, source));
}

static json_t *add_source(bill *self, const char *component, const pb_pinned_source *pinned)
{
    const pb_source *source = pinned->source;
    PB_AUTO_FREE char *url = pb_url_redact(pinned->place);
    const char *name =
        source->pypi.text ?: pb_build_text(self->build, "the source of %s", component);
    if (source->git.text)
        return add_package(self, name, pinned->commit.hex,
                           pb_build_text(self->build, "git+%s@%s", url, pinned->commit.hex), NULL);
    bool is_local = source->path.text || source->bundled.text;
    return add_package(self, name, NULL, is_local ? NULL : url,
                       is_local ? NULL : pb_digest_hex(&pinned->digest));
}

static void add_component(bill *self, const pb_step *step)
{
    const pb_source_set *set = &((const pb_component_step *)step->detail)->sources;
    PB_AUTO_JSON json_t *record = pb_component_build_record(step);
    const char *commit =
        pb_json_text(json_array_get(json_object_get(record, "sources"), 0), "commit");
    json_t *package = add_package(self, step->name, commit, NULL, NULL);
    const char *id = pb_json_text(package, "SPDXID");
    PB_AUTO(pb_strings) archs = pb_json_to_strings(json_object_get(record, "arch"));
    PB_AUTO_FREE char *list = pb_strings_join(&archs, ", ");
    if (*list)
        pb_json_set_text(package, "comment", pb_build_text(self->build, "GPU archs: %s", list));
    note_pruning(self, package, count_pruned(step, NULL));
    relate(self, IMAGE_ID, pb_step_is_in_image(step) ? "CONTAINS" : "GENERATED_FROM", package);
    PB_EACH (pinned, set->sources)
        relate(self, id, "GENERATED_FROM", add_source(self, step->name, pinned));
    PB_JSON_EACH (patch, json_object_get(record, "patches"))
        relate(self,
               pb_json_text(add_package(self, pb_json_text(patch, "file"), NULL, NULL,
                                        pb_json_text(patch, "sha256")),
                            "SPDXID"),
               "PATCH_APPLIED", package);
}

json_t *pb_sbom_new(const pb_build *build, const pb_digest *image)
{
    PB_AUTO_JSON json_t *base = pb_base_packages(build);
    if (!base)
        return NULL;
    PB_AUTO_JSON json_t *pinned = json_object();
    bill self = {build, json_array(), json_array(), pb_json_text(base, "distribution"), pinned};
    const char *name = build->recipe->name.text;
    json_t *whole = add_package(&self, name, image->text, NULL, pb_digest_hex(image));
    pb_json_set_text(whole, "primaryPackagePurpose", "CONTAINER");
    if (pb_json_text(base, "unread"))
        json_object_set_new(
            whole, "comment",
            json_sprintf("The packages in %s are not listed", pb_json_text(base, "unread")));
    relate(&self, "SPDXRef-DOCUMENT", "DESCRIBES", whole);
    add_base(&self);
    size_t pruned = 0;
    PB_EACH (step, build->shipped) {
        pruned += count_pruned(*step, NULL);
        const pb_package_step *packages = pb_package_step_of(*step);
        if (packages)
            add_pinned_packages(&self, *step, packages->files.list,
                                packages->manager == &pb_pip ? "pypi" : "deb");
    }
    note_pruning(&self, whole, pruned);
    PB_EACH (step, build->components)
        add_component(&self, *step);
    add_base_packages(&self, base);
    pb_time_text created = pb_utc_time(build->epoch);
    return json_pack("{s:s, s:s, s:s, s:s, s:s+, s:{s:s, s:[s]}, s:o, s:o}", "spdxVersion",
                     "SPDX-2.3", "dataLicense", "CC0-1.0", "SPDXID", "SPDXRef-DOCUMENT", "name",
                     name, "documentNamespace", "https://spdx.org/spdxdocs/primusbuild-",
                     pb_digest_hex(image), "creationInfo", "created", created.text, "creators",
                     "Tool: primusbuild-" PB_VERSION, "packages", self.packages, "relationships",
                     self.relationships);
}
