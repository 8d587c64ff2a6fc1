#include "hook/expression.h"

#include "hook/facts.h"
#include "recipe/template_syntax.h"

#include <ctype.h>
#include <fnmatch.h>

enum { DEPTH_LIMIT = 32 };

#define NAME_CHARACTERS PB_ALNUM "_."

typedef struct {
    pb_node *node;
    const char *rest;
    int depth;
} parser;

/* Without `evaluate`, a rule only parses its operands, and looks up no fact. */
typedef int rule(parser *in, bool evaluate, const char **value);
static rule read_or;

static bool is_true(const char *value)
{
    for (const char *const *word = PB_ARGV("", "0", "false", "no", "off", "none", "null"); *word;
         word++)
        if (strcasecmp(value, *word) == 0)
            return false;
    return true;
}

static const char *truth(bool holds)
{
    return holds ? "true" : "false";
}

static bool accept(parser *in, const char *token)
{
    in->rest += strspn(in->rest, " \t\r\n");
    const char *after = pb_after(in->rest, token);
    if (!after || (isalpha(*token) && strspn(after, NAME_CHARACTERS)))
        return false;
    in->rest = after;
    return true;
}

static int unexpected(const parser *in, const char *wanted)
{
    return *in->rest ? pb_fail("expected %s before \"%.30s\"", wanted, in->rest)
                     : pb_fail("expected %s at the end", wanted);
}

static int read_operand(parser *in, bool evaluate, const char **value)
{
    if (accept(in, "(")) {
        PB_TRY(read_or(in, evaluate, value));
        return accept(in, ")") ? 0 : unexpected(in, "\")\"");
    }
    const char *start = in->rest;
    if (*start == '\'' || *start == '"') {
        const char *end = strchr(start + 1, *start);
        if (!end)
            return pb_fail("the quote in %.30s is never closed", start);
        *value = pb_node_text(in->node, "%.*s", (int)(end - start - 1), start + 1);
        in->rest = end + 1;
        return 0;
    }
    in->rest += strspn(start, NAME_CHARACTERS);
    if (in->rest == start)
        return unexpected(in, "a fact, a number or quoted text");
    const char *word = *value = pb_node_text(in->node, "%.*s", (int)(in->rest - start), start);
    if (isdigit((unsigned char)*word) || pb_equal(word, "true") || pb_equal(word, "false"))
        return 0;
    if (!in->node->hook)
        pb_strings_add(&in->node->named_facts, word);
    return evaluate ? pb_fact(in->node, word, value) : pb_fact_check(word);
}

static int read_coalescing(parser *in, bool evaluate, const char **value)
{
    PB_TRY(read_operand(in, evaluate, value));
    for (const char *other; accept(in, "??"); *value = **value ? *value : other)
        PB_TRY(read_operand(in, evaluate && !**value, &other));
    return 0;
}

/* Numbers compare as versions: 2.10 is above 2.8, and 2.8.0+xpu equals 2.8. */
static int compare_numbers(const char *a, const char *b)
{
    while (isdigit((unsigned char)*a) || isdigit((unsigned char)*b)) {
        unsigned long long x = isdigit((unsigned char)*a) ? strtoull(a, (char **)&a, 10) : 0;
        unsigned long long y = isdigit((unsigned char)*b) ? strtoull(b, (char **)&b, 10) : 0;
        if (x != y)
            return x < y ? -1 : 1;
        a += *a == '.';
        b += *b == '.';
    }
    return 0;
}

static bool compare(const char *a, const char *sign, const char *b)
{
    if (*sign == '=' || *sign == '!')
        return pb_equal(a, b) == (*sign == '=');
    if (*sign == 'm')
        return fnmatch(b, a, FNM_EXTMATCH) == 0;
    if (!isdigit((unsigned char)*a) || !isdigit((unsigned char)*b))
        return false;
    int order = compare_numbers(a, b);
    return order ? (order < 0) == (*sign == '<') : sign[1] == '=';
}

static int read_comparison(parser *in, bool evaluate, const char **value)
{
    PB_TRY(read_coalescing(in, evaluate, value));
    for (const char *const *sign = PB_ARGV("==", "!=", "<=", ">=", "<", ">", "matches"); *sign;
         sign++) {
        const char *right;
        if (!accept(in, *sign))
            continue;
        PB_TRY(read_coalescing(in, evaluate, &right));
        *value = truth(compare(*value, *sign, right));
        break;
    }
    return 0;
}

static int read_not(parser *in, bool evaluate, const char **value)
{
    if (++in->depth > DEPTH_LIMIT)
        return pb_fail("nested deeper than the limit of %d levels", DEPTH_LIMIT);
    bool negated = accept(in, "not");
    PB_TRY((negated ? read_not : read_comparison)(in, evaluate, value));
    *value = negated ? truth(!is_true(*value)) : *value;
    in->depth--;
    return 0;
}

/* An operand whose truth equals `deciding` short-circuits the chain. */
static int read_chain(parser *in, bool evaluate, const char **value, const char *word,
                      bool deciding, rule *read_part)
{
    PB_TRY(read_part(in, evaluate, value));
    while (accept(in, word)) {
        bool settled = is_true(*value) == deciding;
        PB_TRY(read_part(in, evaluate && !settled, value));
        *value = truth(settled ? deciding : is_true(*value));
    }
    return 0;
}

static int read_and(parser *in, bool evaluate, const char **value)
{
    return read_chain(in, evaluate, value, "and", false, read_not);
}

static int read_or(parser *in, bool evaluate, const char **value)
{
    return read_chain(in, evaluate, value, "or", true, read_and);
}

/* A running hook has passed the syntax check, so its errors come from probes and get no
 * location. */
static int locate(const pb_node *node, pb_text text)
{
    return node->hook ? -1 : pb_error_locate(text.at);
}

int pb_expression_test(pb_node *node, pb_text condition, bool *holds)
{
    parser in = {node, condition.text};
    const char *value;
    if (read_or(&in, node->hook, &value) < 0 ||
        (*in.rest && unexpected(&in, "and, or, ==, !=, <, <=, >, >=, matches or ??") < 0))
        return locate(node, condition);
    *holds = is_true(value);
    return 0;
}

static int add_value(pb_node *node, const char *expression, pb_buffer *output)
{
    parser in = {node, expression};
    const char *value;
    PB_TRY(read_or(&in, node->hook, &value));
    if (*in.rest)
        return unexpected(&in, "\"}}\"");
    pb_buffer_add(output, value, strlen(value));
    return 0;
}

int pb_expression_expand(pb_node *node, pb_text given, const char **text)
{
    PB_AUTO(pb_buffer) output = {0};
    const char *rest = given.text;
    for (int found = 1; found;) {
        PB_AUTO_FREE char *expression = NULL;
        found = pb_template_next(&rest, &output, &expression);
        if (found < 0 || (found && add_value(node, expression, &output) < 0))
            return locate(node, given);
    }
    *text = pb_node_text(node, "%s", pb_buffer_text(&output));
    return 0;
}
