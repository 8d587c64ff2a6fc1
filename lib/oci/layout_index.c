#include "oci/layout_index.h"

#include "core/path.h"
#include "core/user_files.h"
#include "oci/manifest.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TABLE ".primusbuild-tags-1"
#define EMPTY_INDEX "{\"manifests\":[],\"mediaType\":\"" PB_INDEX_TYPE "\",\"schemaVersion\":2}"

enum { FEWEST_TAGS_IN_A_TABLE = 256 };

typedef struct {
    uint64_t tag;        /* the start of its digest */
    uint64_t start, end; /* of the entry in index.json */
} row;

typedef struct {
    uint64_t size, inode, seconds, nanoseconds; /* of index.json */
} identity;

/* The lookup table, in its format on disk. */
typedef struct {
    identity of;
    uint64_t entries, list_end; /* the offset of the bracket that closes "manifests" */
    uint64_t count;
    row rows[];
} table;

typedef struct {
    const char *data;
    size_t size;
    identity of;
} mapping;

static void mapping_release(mapping *self)
{
    if (self->of.size)
        munmap((void *)self->data, self->size);
    *self = (mapping){0};
}

static identity identity_of(const struct stat *status)
{
    return (identity){status->st_size, status->st_ino, status->st_mtim.tv_sec,
                      status->st_mtim.tv_nsec};
}

/* Returns 1 if there is no such file. */
static int map(const char *path, mapping *self)
{
    PB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 1 : pb_fail_errno("cannot read %s", path);
    void *data = status.st_size ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (data == MAP_FAILED)
        return pb_fail_errno("cannot read %s", path);
    *self = (mapping){data, status.st_size, identity_of(&status)};
    return 0;
}

static bool skip(const mapping *text, size_t *at, char expected)
{
    while (*at < text->size && isspace((unsigned char)text->data[*at]))
        ++*at;
    bool found = *at < text->size && text->data[*at] == expected;
    *at += found;
    return found;
}

static json_t *read_value(const mapping *text, size_t *at)
{
    json_error_t end;
    json_t *value = json_loadb(text->data + *at, text->size - *at,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    *at += value ? end.position : 0;
    return value;
}

static const char *tag_of(const json_t *entry)
{
    return pb_json_text(json_object_get(entry, "annotations"), PB_TAG_ANNOTATION);
}

static uint64_t hash_of(const char *tag)
{
    pb_digest digest = pb_digest_of_text(tag);
    digest.text[strlen("sha256:") + 16] = '\0';
    return strtoull(pb_digest_hex(&digest), NULL, 16);
}

static int compare_rows(const void *left, const void *right)
{
    const row *a = left, *b = right;
    return (a->tag > b->tag) - (a->tag < b->tag);
}

static size_t size_of(const table *tags)
{
    return sizeof *tags + tags->count * sizeof(row);
}

static bool read_entries(const mapping *index, size_t *at, table *head, pb_buffer *rows)
{
    if (!skip(index, at, '['))
        return false;
    while (!skip(index, at, ']')) {
        if (head->entries++ && !skip(index, at, ','))
            return false;
        size_t start = *at;
        PB_AUTO_JSON json_t *entry = read_value(index, at);
        if (!entry)
            return false;
        if (tag_of(entry))
            pb_buffer_add(rows, &(row){hash_of(tag_of(entry)), start, *at}, sizeof(row));
    }
    head->list_end = *at - 1;
    return true;
}

/* NULL unless the index is a whole object with a list of manifests. */
static table *make_table(const mapping *index)
{
    table head = {index->of};
    PB_AUTO(pb_buffer) bytes = {0};
    pb_buffer_add(&bytes, &head, sizeof head);
    size_t at = 0;
    for (char before = '{'; skip(index, &at, before); before = ',') {
        PB_AUTO_JSON json_t *key = read_value(index, &at);
        if (!skip(index, &at, ':'))
            return NULL;
        bool is_list = pb_equal(json_string_value(key), "manifests");
        PB_AUTO_JSON json_t *other = is_list ? NULL : read_value(index, &at);
        if (is_list ? !read_entries(index, &at, &head, &bytes) : !other)
            return NULL;
    }
    if (!head.list_end || !skip(index, &at, '}'))
        return NULL;
    head.count = (bytes.size - sizeof head) / sizeof(row);
    table *tags = memcpy(pb_buffer_take(&bytes), &head, sizeof head);
    qsort(tags->rows, tags->count, sizeof(row), compare_rows);
    return tags;
}

typedef struct {
    char *path, *table_path;
    mapping index, stored;
    const table *tags;
} layout;

/* A table in memory, for a layout whose stored table is stale and may be read-only. */
static table *last_made;
static pthread_mutex_t last_made_mutex = PTHREAD_MUTEX_INITIALIZER;

static void layout_release(layout *self)
{
    pthread_mutex_unlock(&last_made_mutex);
    mapping_release(&self->index);
    mapping_release(&self->stored);
    free(self->path);
    free(self->table_path);
}

static layout layout_in(const char *dir)
{
    pthread_mutex_lock(&last_made_mutex);
    return (layout){pb_path_join(dir, "index.json"), pb_path_join(dir, TABLE)};
}

static bool fits(const table *tags, const mapping *index)
{
    return memcmp(&tags->of, &index->of, sizeof index->of) == 0 && tags->list_end < index->size;
}

/* umoci writes null for an empty list, which only the whole parser takes. */
static int check_unusual_index(const layout *self)
{
    PB_AUTO_JSON json_t *index = pb_json_read(self->path);
    if (index && json_array_size(json_object_get(index, "manifests")))
        return pb_fail("%s is not an OCI index that can be searched", self->path);
    return index ? 1 : -1;
}

static int load(layout *self)
{
    int result = map(self->path, &self->index);
    if (result == 0 && map(self->table_path, &self->stored) == 0 &&
        self->stored.size >= sizeof(table)) {
        self->tags = (const table *)self->stored.data;
        if (fits(self->tags, &self->index) && self->tags->count < self->stored.size &&
            size_of(self->tags) == self->stored.size)
            return 0;
    }
    if (result == 0 && !(last_made && fits(last_made, &self->index))) {
        free(last_made);
        result = (last_made = make_table(&self->index)) ? 0 : check_unusual_index(self);
    }
    if (result > 0) {
        mapping_release(&self->index);
        self->index = (mapping){EMPTY_INDEX, strlen(EMPTY_INDEX)};
        free(last_made);
        last_made = make_table(&self->index);
    }
    self->tags = last_made;
    return self->tags ? PB_MIN(result, 0) : -1;
}

static const row *find(const layout *self, const char *tag, json_t **entry)
{
    const row *found = bsearch(&(row){hash_of(tag)}, self->tags->rows, self->tags->count,
                               sizeof(row), compare_rows);
    if (!found || found->start >= found->end || found->end > self->index.size)
        return NULL;
    *entry = read_value(&self->index, &(size_t){found->start});
    return pb_equal(tag_of(*entry), tag) ? found : NULL;
}

int pb_layout_find_tag(const char *dir, const char *tag, pb_digest *digest)
{
    PB_AUTO(layout) self = layout_in(dir);
    PB_AUTO_JSON json_t *entry = NULL;
    PB_TRY(load(&self));
    return find(&self, tag, &entry) ? pb_descriptor_digest(entry, digest) : 1;
}

/* The table for an index in which `added` has taken the place of `length` bytes. */
static table *updated(const table *old, row added, size_t length, bool has_comma)
{
    table *tags = memcpy(pb_alloc(size_of(old) + sizeof(row)), old, size_of(old));
    uint64_t growth = added.end - added.start + has_comma - length;
    size_t place = 0;
    for (row *one = tags->rows; one < tags->rows + tags->count; one++) {
        place += one->tag < added.tag;
        if (one->start > added.start)
            *one = (row){one->tag, one->start + growth, one->end + growth};
    }
    if (!length)
        memmove(tags->rows + place + 1, tags->rows + place, (tags->count++ - place) * sizeof(row));
    tags->rows[place] = added;
    tags->entries += !length;
    tags->list_end += growth;
    return tags;
}

int pb_layout_set_tag(const char *dir, const json_t *entry)
{
    /* The staged file's lock keeps another build from losing our tag. */
    PB_AUTO_FREE char *path = pb_path_join(dir, "index.json");
    PB_AUTO(pb_staged_file) file = {0};
    PB_TRY(pb_user_file_open(&file, path));
    PB_AUTO(layout) self = layout_in(dir);
    PB_AUTO_JSON json_t *old_entry = NULL;
    PB_TRY(load(&self));
    const row *old = find(&self, tag_of(entry), &old_entry);
    if (old && json_equal(old_entry, entry))
        return 0;

    size_t start = old ? old->start : self.tags->list_end, end = old ? old->end : start;
    bool has_comma = !old && self.tags->entries;
    PB_AUTO_FREE char *text = pb_json_compact(entry);
    PB_TRY(pb_write_all(file.fd, self.index.data, start, path));
    PB_TRY(pb_write_all(file.fd, ",", has_comma, path));
    PB_TRY(pb_write_all(file.fd, text, strlen(text), path));
    PB_TRY(pb_write_all(file.fd, self.index.data + end, self.index.size - end, path));
    row added = {hash_of(tag_of(entry)), start + has_comma, start + has_comma + strlen(text)};
    PB_AUTO_FREE table *tags = updated(self.tags, added, end - start, has_comma);
    struct stat status;
    if (fsync(file.fd) < 0 || fstat(file.fd, &status) < 0)
        return pb_fail_errno("cannot write %s", path);
    tags->of = identity_of(&status);
    /* The next index may get this one's inode, size and time. */
    free(PB_STEAL(last_made));
    if (tags->count >= FEWEST_TAGS_IN_A_TABLE)
        PB_TRY(pb_user_file_replace(self.table_path, tags, size_of(tags)));
    return pb_staged_file_commit_unsynced(&file);
}
