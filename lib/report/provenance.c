#include "report/attestations.h"

#include "build/component/build_record.h"
#include "build/component/component.h"
#include "ops/copy.h"
#include "source/url.h"

/* `digest` is NULL for a dependency that has none. */
static void depend(json_t *list, const char *name, const char *uri, const char *kind,
                   const char *digest)
{
    if (!digest)
        return;
    json_t *entry = json_pack("{s:{s:s}}", "digest", kind, pb_after(digest, "sha256:") ?: digest);
    PB_AUTO_FREE char *public_uri = uri ? pb_url_redact(uri) : NULL;
    pb_json_set_text(entry, "name", name);
    pb_json_set_text(entry, "uri", public_uri);
    json_array_append_new(list, entry);
}

static void add_packages(json_t *list, const json_t *packages)
{
    PB_JSON_EACH (package, packages) {
        const char *commit = pb_json_text(package, "commit");
        depend(list, pb_json_text(package, "name"), pb_json_text(package, "url"),
               commit ? "gitCommit" : "sha256", commit ?: pb_json_text(package, "sha256"));
        add_packages(list, json_object_get(package, "build"));
    }
}

/* Adds every pin, including those of build packages. */
static void add_pins(json_t *list, const pb_build *build)
{
    const char *owner;
    json_t *pins;
    json_object_foreach ((json_t *)pb_lock_pins(build->lock), owner, pins)
        PB_JSON_EACH (pin, pins) {
            depend(list, owner, pb_json_text(json_object_get(pin, "for"), "base"), "sha256",
                   pb_json_text(pin, "digest"));
            add_packages(list, json_object_get(pin, "packages"));
        }
}

static void add_sources(json_t *list, const pb_step *step)
{
    const pb_source_set *set = &((const pb_component_step *)step->detail)->sources;
    PB_EACH (pinned, set->sources) {
        const pb_source *source = pinned->source;
        if (source->git.text)
            depend(list, step->name, pinned->place, "gitCommit", pinned->commit.hex);
        else if (source->path.text || source->bundled.text)
            depend(list, step->name, NULL, "primusbuildTree", pinned->digest.text);
        else
            depend(list, step->name, pinned->place, "sha256", pinned->digest.text);
    }
    PB_AUTO_JSON json_t *record = pb_component_build_record(step);
    PB_JSON_EACH (patch, json_object_get(record, "patches"))
        depend(list, pb_json_text(patch, "file"), NULL, "sha256", pb_json_text(patch, "sha256"));
}

static void add_copied(json_t *list, const pb_step *step)
{
    const pb_copy_op *copy = pb_copy_op_of(step);
    if (*copy->digest.text)
        depend(list, step->name, NULL, "primusbuildTree", copy->digest.text);
    PB_EACH (source, copy->sources)
        if (source->kind == PB_COPY_GIT)
            depend(list, step->name, source->git->place, "gitCommit", source->git->commit.hex);
        else if (source->kind == PB_COPY_DOWNLOAD)
            depend(list, step->name, source->text, "sha256", source->digest.text);
}

/* A value of --set or --build-arg may be a secret, so only its name is included. */
json_t *pb_provenance_new(const pb_build *build, const pb_digest *image)
{
    json_t *dependencies = json_array(), *overridden = json_array();
    pb_digest recipe;
    if (pb_digest_of_file(build->recipe->path, &recipe) == 0)
        depend(dependencies, pb_path_name(build->recipe->path), NULL, "sha256", recipe.text);
    add_pins(dependencies, build);
    PB_EACH (step, build->components)
        add_sources(dependencies, *step);
    PB_EACH (step, build->steps)
        if (pb_copy_op_of(*step))
            add_copied(dependencies, *step);
    PB_EACH (argument, build->options->dockerfile.arguments)
        json_array_append_new(overridden, json_stringn(*argument, strcspn(*argument, "=")));
    PB_EACH (set, build->options->sets)
        json_array_append_new(overridden, json_stringn(*set, strcspn(*set, "=")));
    json_t *parameters = json_pack("{s:o, s:s*, s:o}", "set", overridden, "variant",
                                   build->options->variant, "record", pb_build_record(build));
    pb_json_set_text(parameters, "platform", build->options->platform);
    pb_json_set_text(parameters, "recipe", pb_path_name(build->recipe->path));
    return json_pack(
        "{s:s, s:[{s:s, s:{s:s}}], s:s, s:{s:{s:s, s:o, s:o}, s:{s:{s:s, s:{s:s}}}}}", "_type",
        "https://in-toto.io/Statement/v1", "subject", "name", build->recipe->name.text, "digest",
        "sha256", pb_digest_hex(image), "predicateType", "https://slsa.dev/provenance/v1",
        "predicate", "buildDefinition", "buildType", "urn:primusbuild:recipe:1",
        "externalParameters", parameters, "resolvedDependencies", dependencies, "runDetails",
        "builder", "id", "urn:primusbuild", "version", "primusbuild", PB_VERSION);
}
