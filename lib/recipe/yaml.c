#include "recipe/yaml.h"

#include "core/file.h"

#include <yaml.h>

enum { SIZE_LIMIT = 4 << 20, WEIGHT_LIMIT = 16 << 20, DEPTH_LIMIT = 32, MAP_LIMIT = 5000 };

typedef struct {
    const char *name;
    const pb_yaml *node;
} anchor;

typedef struct {
    pb_pool *pool;
    const char *file;
    const pb_buffer *text;
    yaml_parser_t parser;
    yaml_event_t event;
    PB_LIST(anchor) anchors;
} reader;

static void reader_release(reader *in)
{
    yaml_event_delete(&in->event);
    yaml_parser_delete(&in->parser);
    free(in->anchors.items);
}

static pb_position position(const reader *in, yaml_mark_t mark)
{
    return (pb_position){in->file, (int)mark.line + 1, (int)mark.column + 1};
}

static const char *line_start(const char *text, int line)
{
    for (const char *end; line > 1 && (end = strchr(text, '\n')); line--)
        text = end + 1;
    return text;
}

static int syntax_error(const reader *in)
{
    const yaml_parser_t *parser = &in->parser;
    pb_position at = position(in, parser->problem_mark);
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < PB_MIN(parser->problem_offset, in->text->size); i++) {
            at.line += in->text->data[i] == '\n';
            at.column = in->text->data[i] == '\n' ? 1 : at.column + 1;
        }
        return pb_fail_at(at, "%s; save the file as UTF-8 text", parser->problem);
    }
    (void)pb_fail_at(at, "%s%s%s", parser->problem, parser->context ? " " : "",
                     parser->context ?: "");
    const char *start = line_start(in->text->data, at.line);
    PB_AUTO_FREE char *line = pb_copy_n(start, strcspn(start, "\n"));
    if (line[strspn(line, " ")] == '\t')
        return pb_hint("this line is indented with a tab; YAML takes only spaces");
    if (pb_after(line, "```"))
        return pb_hint("remove the lines of the Markdown fence");
    if (strstr(in->text->data, ":\u00a0"))
        return pb_hint("a colon is followed by a no-break space; type a plain one");
    if (strstr(line, "${{"))
        return pb_hint("inside [ ] or { }, a value with ${{ }} needs quotes");
    if (strstr(parser->problem, "mapping values"))
        return pb_hint("check the indentation, and put a value that holds \": \" in quotes");
    return -1;
}

static int advance(reader *in)
{
    yaml_event_delete(&in->event);
    return yaml_parser_parse(&in->parser, &in->event) ? 0 : syntax_error(in);
}

static pb_yaml *new_node(pb_pool *pool, pb_yaml_kind kind, pb_position at)
{
    pb_yaml *node = PB_POOL_NEW(pool, pb_yaml);
    *node = (pb_yaml){.kind = kind, .at = at, .weight = 16};
    if (kind >= PB_YAML_LIST)
        pb_pool_own_field(pool, &node->members.items);
    return node;
}

static pb_yaml_member *find_member(const pb_yaml *map, const char *key)
{
    if (map && map->kind == PB_YAML_MAP)
        PB_EACH (member, map->members)
            if (pb_equal(member->key->text, key))
                return member;
    return NULL;
}

const pb_yaml *pb_yaml_get(const pb_yaml *map, const char *key)
{
    const pb_yaml_member *member = find_member(map, key);
    return member && member->value->kind != PB_YAML_NULL ? member->value : NULL;
}

static int read_node(reader *in, int depth, const pb_yaml **result);

/* The key "<<" brings in the keys of other maps that this one does not have. */
static int merge_into(pb_yaml *map, const pb_yaml *other)
{
    if (other->kind < PB_YAML_LIST)
        return pb_fail_at(other->at, "\"<<\" takes a map, usually an alias such as *common");
    PB_EACH (member, other->members) {
        if (other->kind == PB_YAML_LIST)
            PB_TRY(merge_into(map, member->value));
        else if (!find_member(map, member->key->text))
            PB_PUSH(map->members, *member);
    }
    return 0;
}

static int read_key(reader *in, int depth, const pb_yaml *map, const pb_yaml **key)
{
    PB_TRY(read_node(in, depth, key));
    if (!(*key)->text)
        return pb_fail_at((*key)->at, "a key must be plain text");
    const pb_yaml_member *first = find_member(map, (*key)->text);
    if (first)
        return pb_fail_at((*key)->at, "duplicate key \"%s\"; it is first given on line %d",
                          (*key)->text, first->key->at.line);
    if (map->members.count >= MAP_LIMIT)
        return pb_fail_at((*key)->at, "this map has more than the limit of %d keys", MAP_LIMIT);
    return advance(in);
}

static int read_members(reader *in, int depth, pb_yaml *node)
{
    const pb_yaml *merged = NULL;
    for (;;) {
        PB_TRY(advance(in));
        if (in->event.type == YAML_SEQUENCE_END_EVENT || in->event.type == YAML_MAPPING_END_EVENT)
            return merged ? merge_into(node, merged) : 0;
        pb_yaml_member member = {0};
        if (node->kind == PB_YAML_MAP)
            PB_TRY(read_key(in, depth + 1, node, &member.key));
        PB_TRY(read_node(in, depth + 1, &member.value));
        if ((node->weight += member.value->weight) > WEIGHT_LIMIT)
            return pb_fail_at(node->at, "aliases expand this past the limit of 16 MiB");
        if (!member.key || !pb_equal(member.key->text, "<<"))
            PB_PUSH(node->members, member);
        else if (merged)
            return pb_fail_at(member.key->at, "duplicate key \"<<\"; write <<: [*one, *two]");
        else
            merged = member.value;
    }
}

static int read_scalar(reader *in, pb_yaml *node)
{
    const char *text = (const char *)in->event.data.scalar.value;
    if (strlen(text) != in->event.data.scalar.length)
        return pb_fail_at(node->at, "a value cannot hold a NUL character");
    if (in->event.data.scalar.tag && *in->event.data.scalar.tag == '!')
        return pb_fail_at(node->at, "YAML reads a leading \"!\" as a tag; put the value in quotes");
    node->text = pb_pool_own(in->pool, pb_copy(text));
    node->weight += strlen(text);
    if (in->event.data.scalar.plain_implicit &&
        (!*text || pb_equal(text, "~") || strcasecmp(text, "null") == 0))
        node->kind = PB_YAML_NULL;
    return 0;
}

static int read_node(reader *in, int depth, const pb_yaml **result)
{
    const yaml_event_t *event = &in->event;
    pb_position at = position(in, event->start_mark);
    if (depth > DEPTH_LIMIT)
        return pb_fail_at(at, "nested deeper than the limit of %d levels", DEPTH_LIMIT);
    /* libyaml puts the anchor first in each kind of node event. */
    const char *name = (const char *)event->data.alias.anchor;
    if (event->type == YAML_ALIAS_EVENT) {
        for (size_t i = in->anchors.count; i--;)
            if (pb_equal(in->anchors.items[i].name, name)) {
                *result = in->anchors.items[i].node;
                return 0;
            }
        return pb_fail_at(at, "no anchor &%s comes before this alias; quote it if it is text",
                          name);
    }
    if (name && in->anchors.count >= MAP_LIMIT)
        return pb_fail_at(at, "more than the limit of %d anchors", MAP_LIMIT);
    name = name ? pb_pool_own(in->pool, pb_copy(name)) : NULL;
    pb_yaml_kind kind = event->type == YAML_SCALAR_EVENT           ? PB_YAML_SCALAR
                        : event->type == YAML_SEQUENCE_START_EVENT ? PB_YAML_LIST
                                                                   : PB_YAML_MAP;
    pb_yaml *node = new_node(in->pool, kind, at);
    PB_TRY(kind == PB_YAML_SCALAR ? read_scalar(in, node) : read_members(in, depth, node));
    if (name)
        PB_PUSH(in->anchors, (anchor){name, node});
    *result = node;
    return 0;
}

int pb_yaml_read(pb_pool *pool, const char *path, const pb_yaml **root)
{
    PB_AUTO(pb_buffer) text = {0};
    PB_AUTO(reader) in = {.pool = pool, .file = pb_pool_own(pool, pb_copy(path)), .text = &text};
    pb_position start = {in.file, 1, 1};
    if (pb_file_read(path, SIZE_LIMIT, &text) < 0)
        return pb_error_locate((pb_position){in.file});
    yaml_parser_initialize(&in.parser);
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text.data, text.size);
    const pb_yaml *document = NULL;
    do {
        PB_TRY(advance(&in));
        if (in.event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const pb_yaml *node;
        PB_TRY(advance(&in));
        PB_TRY(read_node(&in, 0, &node));
        if (node->kind != PB_YAML_NULL && document)
            return pb_fail_at(node->at, "a second YAML document starts here; a file holds one");
        if (node->kind != PB_YAML_NULL)
            document = node;
    } while (in.event.type != YAML_STREAM_END_EVENT);
    *root = document ?: new_node(pool, PB_YAML_NULL, start);
    return 0;
}

const pb_yaml *pb_yaml_overlay(pb_pool *pool, const pb_yaml *parent, const pb_yaml *child)
{
    if (parent->kind != PB_YAML_MAP || child->kind != PB_YAML_MAP)
        return child;
    pb_yaml *merged = new_node(pool, PB_YAML_MAP, child->at);
    PB_EACH (inherited, parent->members) {
        const pb_yaml_member *own = find_member(child, inherited->key->text);
        if (!own)
            PB_PUSH(merged->members, *inherited);
        else if (own->value->kind != PB_YAML_NULL)
            PB_PUSH(
                merged->members,
                (pb_yaml_member){own->key, pb_yaml_overlay(pool, inherited->value, own->value)});
    }
    PB_EACH (own, child->members)
        if (!find_member(parent, own->key->text))
            PB_PUSH(merged->members, *own);
    return merged;
}
