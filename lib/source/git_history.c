/* Pins what `git describe` sees of a commit, since tags come and go upstream. A module's history is
 *   "tags":     NAME -> "COMMIT", or "COMMIT TIME" for an annotated tag, for those that it reaches
 *   "shallow":  the commits at which a shallow clone ends, as the keys of an object
 *   "describe", "date": what a version is made of where there is no git. */
#include "source/git_internal.h"

#include "core/progress.h"

enum { SHORT_ID = 7 };

static json_t *set_of(const pb_strings *list)
{
    json_t *set = json_object();
    PB_EACH (item, *list)
        json_object_set_new(set, *item, json_true());
    return set;
}

int pb_git_history_fetch(pb_git_source *source, const pb_commit *commit, const json_t *ends,
                         pb_strings *commits)
{
    PB_AUTO(pb_mirror) self = {source, -1};
    PB_TRY(pb_mirror_open(&self));
    if (!git_repository_is_shallow(self.repository) &&
        pb_git_ancestors(self.repository, commit->hex, ends, commits) == 0)
        return 0;
    pb_strings_release(commits);
    PB_TRY(pb_mirror_deepen(&self, commit, ends));
    return pb_git_ancestors(self.repository, commit->hex, ends, commits);
}

static int64_t time_of_tag(git_repository *repository, const char *hex)
{
    PB_OWNED(git_object) *tag = NULL;
    git_oid id;
    if (git_oid_fromstrn(&id, hex, GIT_OID_HEXSZ) < 0 ||
        git_object_lookup(&tag, repository, &id, GIT_OBJECT_TAG) < 0)
        return -1;
    const git_signature *tagger = git_tag_tagger((git_tag *)tag);
    return tagger ? PB_MAX(tagger->when.time, 0) : 0;
}

/* An annotated tag is listed twice, and its second line names the commit. */
static const char *commit_of_tag(char *const *line, const json_t *reached)
{
    const char *name = pb_after(PB_REF_NAME(*line), "refs/tags/");
    if (!name || pb_ends_with(name, "^{}"))
        return NULL;
    const char *target = line[line[1] && pb_ends_with(line[1], "^{}")];
    return json_object_getn(reached, target, GIT_OID_HEXSZ) ? target : NULL;
}

static int pin_tags(pb_mirror *self, const json_t *reached, json_t *tags)
{
    PB_AUTO(pb_strings) refs = {0};
    PB_AUTO(pb_strings) wanted = {0};
    PB_TRY(pb_mirror_list_refs(self, &refs));
    git_repository *holder = self->local ?: self->repository;
    PB_EACH (line, refs)
        if ((commit_of_tag(line, reached) ?: *line) != *line && time_of_tag(holder, *line) < 0)
            pb_strings_addf(&wanted, "+%s:refs/upstream/%.*s", PB_REF_NAME(*line), GIT_OID_HEXSZ,
                            *line);
    if (wanted.count && !self->local)
        PB_TRY(pb_mirror_fetch(self, (const char *const *)wanted.items, false));
    PB_EACH (line, refs) {
        const char *commit = commit_of_tag(line, reached);
        if (!commit)
            continue;
        int64_t time = time_of_tag(holder, *line);
        json_object_set_new(tags, PB_REF_NAME(*line) + strlen("refs/tags/"),
                            commit == *line ? json_stringn(commit, GIT_OID_HEXSZ)
                                            : json_sprintf("%.*s %jd", GIT_OID_HEXSZ, commit,
                                                           (intmax_t)PB_MAX(time, 0)));
    }
    return 0;
}

/* -1 for a tag that is not annotated. */
static int64_t pinned_time(const json_t *tag)
{
    const char *gap = strchr(json_string_value(tag) ?: "", ' ');
    return gap ? strtoll(gap, NULL, 10) : -1;
}

/* By commit, the tag that git prefers among those with a digit, which version tools ask for. */
static json_t *best_tags(json_t *tags)
{
    json_t *best = json_object(), *tag;
    const char *name;
    json_object_foreach (tags, name, tag) {
        PB_AUTO_FREE char *commit = pb_copy_n(json_string_value(tag), GIT_OID_HEXSZ);
        const char *other = pb_json_text(best, commit);
        int64_t lead = other ? pinned_time(tag) - pinned_time(json_object_get(tags, other)) : 1;
        if (strpbrk(name, PB_DIGITS) && (lead > 0 || (!lead && strcmp(name, other) < 0)))
            pb_json_set_text(best, commit, name);
    }
    return best;
}

static int describe(git_repository *repository, const pb_strings *commits, json_t *history)
{
    json_t *shallow = json_object_get(history, "shallow");
    PB_AUTO_JSON json_t *best = best_tags(json_object_get(history, "tags"));
    PB_AUTO_JSON json_t *ends = json_copy(best);
    json_object_update(ends, shallow);
    PB_AUTO(pb_strings) near = {0};
    PB_TRY(pb_git_ancestors(repository, *commits->items, ends, &near));
    const char *name = "0.0"; /* as setuptools-scm counts a history without tags */
    size_t distance = commits->count;
    PB_EACH (commit, near) {
        PB_AUTO(pb_strings) behind = {0};
        if (pb_json_text(best, *commit))
            PB_TRY(pb_git_ancestors(repository, *commit, shallow, &behind));
        if (commits->count - behind.count < distance) {
            distance = commits->count - behind.count;
            name = pb_json_text(best, *commit);
        }
    }
    PB_OWNED(git_object) *tip = NULL;
    if (git_revparse_single(&tip, repository, *commits->items) < 0)
        return pb_git_failure(*commits->items);
    json_object_set_new(history, "describe",
                        json_sprintf("%s-%zu-g%.*s", name, distance, SHORT_ID, *commits->items));
    pb_json_set_text(history, "date", pb_utc_time(git_commit_time((git_commit *)tip)).text);
    return 0;
}

int pb_git_history_pin(pb_git_source *source, const pb_commit *commit, json_t *history)
{
    PB_OWNED(git_repository) *local = pb_git_open_local(source->url);
    PB_AUTO(pb_strings) boundary = {0};
    PB_AUTO(pb_strings) commits = {0};
    if (local)
        PB_TRY(pb_git_local_boundary(local, &boundary));
    PB_AUTO_JSON json_t *ends = set_of(&boundary);
    PB_TRY(pb_git_history_fetch(source, commit, ends, &commits));
    PB_EACH (one, commits)
        if (json_object_get(ends, *one))
            json_object_set_new(pb_json_member(history, "shallow", json_object()), *one,
                                json_true());
    PB_AUTO_JSON json_t *reached = set_of(&commits);
    PB_AUTO(pb_mirror) self = {source, -1};
    PB_TRY(pb_mirror_open(&self));
    PB_TRY(pin_tags(&self, reached, pb_json_member(history, "tags", json_object())));
    return describe(self.repository, &commits, history);
}

char *pb_git_archival(const json_t *history, const pb_commit *commit)
{
    const json_t *top = json_object_get(history, PB_GIT_TOP);
    const char *date = pb_json_text(top, "date") ?: "";
    /* Python before 3.11 does not read a Z as a time zone. */
    return pb_format("node: %s\nnode-date: %.*s+00:00\ndescribe-name: %s\n", commit->hex,
                     (int)strcspn(date, "Z"), date, pb_json_text(top, "describe") ?: "");
}
